# @package _global_
loss:
  _target_: torchrec_gnn.losses.DirectAU
  uniformity_weight: 2.0
  score: dot  # only ranks
  ranking_score: null
  l2: batch
  l2_weight: 1.0e-4
  dropout: 0.0
train:
  lr: 1.0e-3
suggested:
  num_negatives: 1  # which it ignores
  last_relu: false
