# @package _global_
defaults:
  - override /loss: tuned/simgcl

model:
  _target_: torchrec_gnn.models.SimGCL
  embedding_dim: 64
  num_layers: 3
  noise: 0.1
  init: xavier
loss:  # added to whichever loss is chosen
  contrast:
    _target_: torchrec_gnn.losses.Contrast
    weight: 0.002
    temperature: 0.2
    against: batch  # or all
sampler:
  epoch: filtered_edge
