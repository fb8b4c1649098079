# @package _global_
defaults:
  - /model/gfcf@_global_
  - _self_

model:
  ideal_weight: 0
