# @package _global_
# Mao et al. (CIKM 2021), from the authors' configs.
defaults:
  - override /dataset: gowalla
  - override /sampler: uniform
  - override /loss: tuned/simplex_gowalla
  - override /model: simplex

model:
  pooling: user_attention
  gate: 0.8
  bias: false
  max_history: null
  init: 1.0e-4
  history_table: true
  attend_to_padding: true
sampler:
  epoch: edge
train:
  epochs: 100
  patience: 3
  batch_size: 256
  lr_cut: 0.1
  clip_norm: 10.0
eval:
  every: 1
  monitor: ndcg@20
