# @package _global_
# Mao et al. (CIKM 2021), from the authors' configs.
defaults:
  - override /dataset: gowalla
  - override /sampler: uniform
  - override /loss: tuned/simplex_gowalla
  - override /model: tuned/simplex_gowalla

sampler:
  epoch: edge
train:
  epochs: 100
  batch_size: 256
eval:
  every: 1
  monitor: ndcg@20
