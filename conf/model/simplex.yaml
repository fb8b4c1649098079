# @package _global_
defaults:
  - override /loss: ccl

model:
  _target_: torchrec_gnn.models.SimpleX
  embedding_dim: 64
  pooling: mean  # mean, self_attention or user_attention
  gate: 0.5
  bias: false
  max_history: 500
  history_table: false
  attend_to_padding: false
  init: xavier
sampler:
  epoch: edge
