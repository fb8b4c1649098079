# @package _global_
# Mao et al. (CIKM 2021), from the authors' configs.
defaults:
  - override /dataset: amazon_cds
  - override /sampler: uniform
  - override /loss: tuned/simplex_amazon_cds
  - override /model: tuned/simplex_without_history

sampler:
  epoch: edge
train:
  epochs: 100
  batch_size: 1024
eval:
  every: 1
  monitor: recall@20
