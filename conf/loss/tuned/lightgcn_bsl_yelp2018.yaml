# @package _global_
defaults:
  - /loss/bsl@_global_
  - _self_

loss:
  power: 1.12
  temperature: 0.15
  ranking_score: dot
  l2: layers
  l2_weight: 1.0e-5
train:
  lr: 1.0e-3
