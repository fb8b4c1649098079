# @package _global_
defaults:
  - /loss/ccl@_global_
  - _self_

loss:
  margin: 0.9
  negative_weight: 250
  l2: table
  l2_weight: 1.0e-7
  dropout: 0.1
  ranking_score: cosine
train:
  lr: 1.0e-4
suggested:
  num_negatives: 2000
