# @package _global_
defaults:
  - /loss/ccl@_global_
  - _self_

loss:
  margin: 0.2
  negative_weight: 250
  l2: table
  l2_weight: 1.0e-5
  dropout: 0.0
  ranking_score: cosine
train:
  lr: 1.0e-3
suggested:
  num_negatives: 1500
