# @package _global_
defaults:
  - /model/chebycf@_global_
  - _self_

model:
  flatness: 10
  degree_power: 0
