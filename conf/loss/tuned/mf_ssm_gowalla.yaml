# @package _global_
defaults:
  - /loss/ssm@_global_
  - _self_

loss:
  temperature: 0.08
  pool_positives: true
  dropout: 0.1
  l2: batch_sum
  l2_weight: 1.0e-9
train:
  lr: 1.0e-4
suggested:
  num_negatives: 800
