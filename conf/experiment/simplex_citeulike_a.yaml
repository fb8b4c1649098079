# @package _global_
# Mao et al. (CIKM 2021), from the authors' configs.
defaults:
  - override /dataset: citeulike_a
  - override /sampler: uniform
  - override /loss: tuned/simplex_citeulike_a
  - override /model: simplex

model:
  pooling: mean
  gate: 0.6
  bias: true
  max_history: null
  init: 1.0e-4
sampler:
  epoch: filtered_edge
train:
  epochs: 100
  patience: 3
  batch_size: 128
  lr_cut: 0.1
  clip_norm: 10.0
eval:
  every: 1
  monitor: recall@20
