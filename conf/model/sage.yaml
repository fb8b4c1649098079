# @package _global_
model:
  _target_: torchrec_gnn.models.SAGE
  embedding_dim: 64
  num_layers: 2
  last_relu: ${suggested.last_relu}
  init: xavier
