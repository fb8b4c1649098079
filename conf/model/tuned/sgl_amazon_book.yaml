# @package _global_
defaults:
  - /model/sgl@_global_
  - _self_

loss:
  contrast:
    weight: 0.5
