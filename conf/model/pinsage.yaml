# @package _global_
defaults:
  - override /sampler: ppr
  - override /loss: tuned/pinsage

model:
  _target_: torchrec_gnn.models.PinSAGE
  embedding_dim: 64
  hidden_dim: 64
  num_layers: 2
  num_neighbors: 10
  num_walks: 200
  max_hops: 2
  stop: 0.5
  pooling: importance  # importance, mean or max
  use_ids: auto  # only where there are fewer item features than embedding_dim
  skip: true
  feature_dropout: 0.5
  cold_rate: 0.5
  hide_targets: true
sampler:
  epoch: item
train:
  warmup_epochs: 1
  lr_decay: 0.98
eval:
  item_to_item: true
