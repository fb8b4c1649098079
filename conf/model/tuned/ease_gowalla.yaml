# @package _global_
defaults:
  - /model/ease@_global_
  - _self_

model:
  l2_weight: 80
