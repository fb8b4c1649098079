# @package _global_
# Mao et al. (CIKM 2021), from the authors' configs.
defaults:
  - override /dataset: ml1m
  - override /sampler: uniform
  - override /loss: tuned/simplex_ml1m
  - override /model: simplex

model:
  pooling: mean
  gate: 0.8
  bias: true
  max_history: 500
  init: 1.0e-4
  embedding_dim: 128
sampler:
  epoch: filtered_edge
train:
  epochs: 100
  patience: 3
  batch_size: 1024
  lr_cut: 0.1
  clip_norm: 10.0
eval:
  every: 1
  monitor: ndcg@20
