# @package _global_
defaults:
  - /model/pinsage@_global_
  - _self_

model:
  embedding_dim: 256
  hidden_dim: 32
  cold_rate: 0.9
