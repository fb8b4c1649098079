# @package _global_
defaults:
  - /loss/ccl@_global_
  - _self_

loss:
  margin: 0.4
  negative_weight: 300
  l2: table
  l2_weight: 1.0e-6
  dropout: 0.1
  ranking_score: cosine
train:
  lr: 1.0e-3
suggested:
  num_negatives: 1000
