# @package _global_
defaults:
  - /loss/bpr@_global_
  - _self_

loss:
  l2_weight: 1.0e-5
train:
  lr: 5.0e-4
