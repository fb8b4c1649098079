# @package _global_
# Mao et al. (CIKM 2021), from the authors' configs.
defaults:
  - override /dataset: amazon_book
  - override /sampler: uniform
  - override /loss: tuned/simplex_amazon_book
  - override /model: tuned/simplex_amazon_book

sampler:
  epoch: edge
train:
  epochs: 100
  batch_size: 1024
eval:
  every: 1
  monitor: recall@20+ndcg@20
