# @package _global_
defaults:
  - /model/simplex@_global_
  - _self_

model:
  pooling: mean
  gate: 0.6
  bias: true
  max_history: null
  init: 1.0e-4
