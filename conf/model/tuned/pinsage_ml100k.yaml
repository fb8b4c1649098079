# @package _global_
defaults:
  - /model/pinsage@_global_
  - _self_

model:
  feature_dropout: 0.1
