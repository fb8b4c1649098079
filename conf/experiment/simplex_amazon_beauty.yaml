# @package _global_
# Mao et al. (CIKM 2021), from the authors' configs.
defaults:
  - override /dataset: amazon_beauty
  - override /sampler: uniform
  - override /loss: tuned/simplex_amazon_beauty
  - override /model: tuned/simplex_amazon_beauty

sampler:
  epoch: filtered_edge
train:
  epochs: 100
  batch_size: 256
eval:
  every: 1
  monitor: recall@20
