# @package _global_
# Mao et al. (CIKM 2021), from the authors' configs.
defaults:
  - override /dataset: yelp2018
  - override /sampler: uniform
  - override /loss: tuned/simplex_yelp2018
  - override /model: tuned/simplex_without_history

sampler:
  epoch: edge
train:
  epochs: 100
  batch_size: 512
eval:
  every: 1
  monitor: recall@20
