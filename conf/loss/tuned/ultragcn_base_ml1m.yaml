# @package _global_
defaults:
  - /loss/tuned/ultragcn_ml1m@_global_
  - _self_

loss:
  item_weight: 0
