# @package _global_
defaults:
  - /model/simgcl@_global_
  - _self_

loss:
  contrast:
    weight: 2
