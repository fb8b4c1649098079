# @package _global_
defaults:
  - /loss/bpr@_global_
  - _self_

loss:
  l2: norm
