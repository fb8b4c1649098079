# @package _global_
loss:
  _target_: torchrec_gnn.losses.MSE
  score: dot
  ranking_score: null
  l2: batch
  l2_weight: 1.0e-4
  dropout: 0.0
train:
  lr: 1.0e-3
suggested:
  num_negatives: 4
  num_shared: 4  # this loss sums its negatives, so many would drown the positive
