# @package _global_
model:
  _target_: torchrec_gnn.models.LightGCN
  embedding_dim: 64
  num_layers: 3
  readout: mean  # or last
  layer_weights: null
  normalization: sqrt  # sqrt, left, right, l1, l1_left or l1_right
  init: xavier  # or the standard deviation of a normal start
