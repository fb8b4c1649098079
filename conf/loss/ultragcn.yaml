# @package _global_
loss:
  _target_: torchrec_gnn.losses.UltraGCNLoss
  w1: 1.0e-7
  w2: 1.0
  w3: 1.0e-7
  w4: 1.0
  negative_weight: 10.0
  item_weight: 1.0e-3
  user_weight: 0.0
  num_neighbors: 10
  main: bce  # or bpr
  score: dot
  ranking_score: null
  l2: table
  l2_weight: 1.0e-4
  dropout: 0.0
train:
  lr: 3.0e-3
suggested:
  num_negatives: 50
  last_relu: false
