# @package _global_
# Mao et al. (CIKM 2021), from the authors' configs.
defaults:
  - override /dataset: citeulike_a
  - override /sampler: uniform
  - override /loss: tuned/simplex_citeulike_a
  - override /model: tuned/simplex_citeulike_a

sampler:
  epoch: filtered_edge
train:
  epochs: 100
  batch_size: 128
eval:
  every: 1
  monitor: recall@20
