# @package _global_
# Dynamic negative sampling, as a baseline for MixGCF.
defaults:
  - override /dataset: yelp2018
  - override /sampler: tuned/dns_paper
  - override /loss: bpr
  - override /model: lightgcn

sampler:
  epoch: filtered_edge
train:
  epochs: 1000
  patience: 10
  batch_size: 2048
eval:
  every: 5
