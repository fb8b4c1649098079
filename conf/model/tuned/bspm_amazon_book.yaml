# @package _global_
defaults:
  - /model/bspm@_global_
  - _self_

model:
  ideal_weight: 0
  time: 2.2
  steps: 2
