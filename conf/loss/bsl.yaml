# @package _global_
loss:
  _target_: torchrec_gnn.losses.BSL
  power: 1.1
  temperature: 0.15
  pool_positives: false
  score: cosine
  ranking_score: null
  l2: batch
  l2_weight: 1.0e-5
  dropout: 0.0
train:
  lr: 1.0e-3
suggested:
  num_negatives: 100
  last_relu: false
