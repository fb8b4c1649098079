# @package _global_
model:
  _target_: torchrec_gnn.models.LightGCNpp
  embedding_dim: 64
  num_layers: 2
  target_power: 0.6
  source_power: -0.1
  table_share: 0.2
  init: 0.1
