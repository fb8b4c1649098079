# @package _global_
# Mao et al. (CIKM 2021), from the authors' configs.
defaults:
  - override /dataset: amazon_book
  - override /sampler: uniform
  - override /loss: tuned/simplex_amazon_book
  - override /model: simplex

model:
  pooling: mean
  gate: 0.5
  bias: false
  max_history: 500
  init: 1.0e-4
sampler:
  epoch: edge
train:
  epochs: 100
  patience: 3
  batch_size: 1024
  lr_cut: 0.1
  clip_norm: 10.0
eval:
  every: 1
  monitor: recall@20+ndcg@20
