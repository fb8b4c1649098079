# @package _global_
defaults:
  - override /loss: ultragcn

model:
  _target_: torchrec_gnn.models.UltraGCN
  embedding_dim: 64
  init: 1.0e-2
sampler:
  epoch: edge
