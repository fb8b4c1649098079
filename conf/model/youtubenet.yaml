# @package _global_
defaults:
  - override /loss: ccl

model:
  _target_: torchrec_gnn.models.YouTubeNet
  embedding_dim: 64
  max_history: 500
  init: xavier
sampler:
  epoch: edge
