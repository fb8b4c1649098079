# @package _global_
defaults:
  - /model/lightgcn@_global_
  - _self_

model:
  init: 1.0e-4
