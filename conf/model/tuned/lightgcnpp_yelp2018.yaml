# @package _global_
defaults:
  - /model/lightgcnpp@_global_
  - _self_

model:
  table_share: 0.1
