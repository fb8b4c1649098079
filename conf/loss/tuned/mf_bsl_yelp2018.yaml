# @package _global_
defaults:
  - /loss/bsl@_global_
  - _self_

loss:
  power: 1.1
  temperature: 0.11
  pool_positives: true
  dropout: 0.1
  l2: batch_sum
  l2_weight: 1.0e-3
train:
  lr: 1.0e-4
suggested:
  num_negatives: 800
