# @package _global_
# The BARS benchmark's MF. Its learning rate and L2 weight are unpublished, so they are BPR's own.
defaults:
  - override /dataset: gowalla
  - override /sampler: uniform
  - override /loss: bpr
  - override /model: mf

suggested:
  num_negatives: 300
sampler:
  epoch: edge
train:
  batch_size: 256
eval:
  every: 1
