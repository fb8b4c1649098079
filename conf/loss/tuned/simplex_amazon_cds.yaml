# @package _global_
defaults:
  - /loss/ccl@_global_
  - _self_

loss:
  margin: 0.7
  negative_weight: 50
  l2: table
  l2_weight: 5.0e-4
  dropout: 0.2
  ranking_score: cosine
train:
  lr: 1.0e-3
suggested:
  num_negatives: 1500
