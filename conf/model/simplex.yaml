# @package _global_
defaults:
  - override /loss: ccl

model:
  _target_: torchrec_gnn.models.SimpleX
  embedding_dim: 64
  pooling: mean  # mean, self_attention or user_attention
  gate: 0.5
  bias: false
  max_history: null
  history_table: false
  attend_to_padding: false
  init: 1.0e-4
sampler:
  epoch: edge
train:
  lr_cut: 0.1
  patience: 3
  clip_norm: 10.0
