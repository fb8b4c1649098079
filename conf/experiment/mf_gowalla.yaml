# @package _global_
# MF with BPR, at SELFRec's settings for Yelp2018.
defaults:
  - override /dataset: gowalla
  - override /sampler: uniform
  - override /loss: bpr
  - override /model: mf

sampler:
  epoch: filtered_edge
train:
  batch_size: 2048
