# @package _global_
defaults:
  - /model/ultragcn@_global_
  - _self_

model:
  embedding_dim: 64
  init: 1.0e-4
