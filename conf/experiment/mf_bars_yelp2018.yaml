# @package _global_
# The BARS benchmark's MF. Its learning rate and L2 weight are unpublished, so they are BPR's own.
defaults:
  - override /dataset: yelp2018
  - override /sampler: uniform
  - override /loss: bpr
  - override /model: mf

suggested:
  num_negatives: 50
sampler:
  epoch: edge
train:
  batch_size: 1024
eval:
  every: 1
