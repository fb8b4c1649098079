# @package _global_
defaults:
  - override /loss: history_softmax
  - override /sampler: shared_popularity

model:
  _target_: torchrec_gnn.models.Hybrid
  embedding_dim: auto  # 256, or less where that would not fit on the device
  num_layers: 2
  init: 0.1
  spectral_init: 0.1
  drift: 0.15  # how far the tuned scores lean towards popularity
  use_filter: auto  # false on a very large graph
loss:
  ranking_score: dot  # the vectors are of unit length already, but for their last column
