# @package _global_
defaults:
  - /loss/ccl@_global_
  - _self_

loss:
  margin: 0.1
  negative_weight: 2
  l2: table
  l2_weight: 1.0e-3
  dropout: 0.2
  ranking_score: cosine
train:
  lr: 5.0e-4
suggested:
  num_negatives: 5000
