# @package _global_
defaults:
  - /loss/bsl@_global_
  - _self_

loss:
  power: 0.84
  temperature: 0.12
  ranking_score: dot
  l2: layers
  l2_weight: 1.0e-5
train:
  lr: 1.0e-3
