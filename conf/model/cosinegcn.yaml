# @package _global_
defaults:
  - override /loss: history_softmax
  - override /sampler: shared_popularity

model:
  _target_: torchrec_gnn.models.CosineGCN
  embedding_dim: 64
  num_layers: 2
  init: 0.1
  spectral_init: 0.1
  drift: 0.15  # how far the tuned scores lean towards popularity
loss:
  ranking_score: dot  # the vectors are of unit length already, but for their last column
