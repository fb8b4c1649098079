# @package _global_
defaults:
  - override /loss: tuned/simgcl

model:
  _target_: torchrec_gnn.models.XSimGCL
  embedding_dim: 64
  num_layers: 3
  noise: 0.2
  contrast_layer: 1
  init: xavier
loss:  # added to whichever loss is chosen
  contrast:
    _target_: torchrec_gnn.losses.Contrast
    weight: 0.2
    temperature: 0.15
    against: batch
sampler:
  epoch: filtered_edge
