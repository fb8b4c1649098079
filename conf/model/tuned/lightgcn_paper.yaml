# @package _global_
defaults:
  - /model/lightgcn@_global_
  - _self_

model:
  num_layers: 3
  init: 0.1
