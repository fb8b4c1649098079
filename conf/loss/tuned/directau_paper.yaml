# @package _global_
defaults:
  - /loss/directau@_global_
  - _self_

loss:
  l2: norm
