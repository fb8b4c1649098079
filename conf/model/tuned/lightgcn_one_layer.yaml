# @package _global_
defaults:
  - /model/lightgcn@_global_
  - _self_

model:
  num_layers: 1
