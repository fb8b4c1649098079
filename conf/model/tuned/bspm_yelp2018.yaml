# @package _global_
defaults:
  - /model/bspm@_global_
  - _self_

model:
  rank: 384
  ideal_weight: 0.3
  time: 1.2
  solver: euler
  residual: true
