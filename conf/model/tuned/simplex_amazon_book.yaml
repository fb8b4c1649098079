# @package _global_
defaults:
  - /model/simplex@_global_
  - _self_

model:
  pooling: mean
  gate: 0.5
  bias: false
  max_history: 500
  init: 1.0e-4
