# @package _global_
defaults:
  - /loss/ultragcn@_global_
  - _self_

loss:
  w1: 1.0e-7
  w2: 1
  w3: 1.0e-7
  w4: 1
  negative_weight: 1000
  item_weight: 1.0
  l2_weight: 1.0e-4
train:
  lr: 1.0e-3
suggested:
  num_negatives: 1000
