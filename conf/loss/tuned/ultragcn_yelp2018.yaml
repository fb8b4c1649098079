# @package _global_
defaults:
  - /loss/ultragcn@_global_
  - _self_

loss:
  w1: 1.0e-8
  w2: 1
  w3: 1.0e-8
  w4: 1
  negative_weight: 300
  item_weight: 5.0e-4
  l2_weight: 1.0e-4
train:
  lr: 1.0e-3
suggested:
  num_negatives: 800
