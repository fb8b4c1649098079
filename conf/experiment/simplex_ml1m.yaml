# @package _global_
# Mao et al. (CIKM 2021), from the authors' configs.
defaults:
  - override /dataset: ml1m
  - override /sampler: uniform
  - override /loss: tuned/simplex_ml1m
  - override /model: tuned/simplex_ml1m

sampler:
  epoch: filtered_edge
train:
  epochs: 100
  batch_size: 1024
eval:
  every: 1
  monitor: ndcg@20
