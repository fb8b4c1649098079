# @package _global_
model:
  _target_: torchrec_gnn.models.MF
  embedding_dim: 64
  init: xavier  # or the standard deviation of a normal start
