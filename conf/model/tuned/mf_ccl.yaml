# @package _global_
defaults:
  - /model/mf@_global_
  - _self_

model:
  init: 1.0e-4
