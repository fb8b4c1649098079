# @package _global_
defaults:
  - /model/itemknn@_global_
  - _self_

model:
  centered: true
