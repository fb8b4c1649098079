# @package _global_
defaults:
  - /model/ultragcn@_global_
  - _self_

model:
  embedding_dim: 128
  init: 1.0e-3
