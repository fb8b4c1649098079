# @package _global_
model:
  _target_: torchrec_gnn.models.SGL
  embedding_dim: 64
  num_layers: 3
  drop_rate: 0.1
  augmentation: edge  # edge, node or random_walk
  init: xavier
loss:  # added to whichever loss is chosen
  contrast:
    _target_: torchrec_gnn.losses.Contrast
    weight: 0.1
    temperature: 0.2
    against: all  # or batch
sampler:
  epoch: filtered_edge
