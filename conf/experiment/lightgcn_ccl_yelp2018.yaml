# @package _global_
# No config was released, so this takes MF-CCL's.
defaults:
  - override /dataset: yelp2018
  - override /sampler: uniform
  - override /loss: tuned/mf_ccl_yelp2018
  - override /model: lightgcn

model:
  init: 1.0e-4
sampler:
  epoch: edge
train:
  epochs: 100
  patience: 3
  batch_size: 512
  lr_cut: 0.1
  clip_norm: 10.0
eval:
  every: 1
  monitor: recall@20
