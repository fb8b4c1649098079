# @package _global_
loss:
  _target_: torchrec_gnn.losses.CCL
  margin: 0.7
  negative_weight: 10.0  # null means the number of negatives
  score: cosine
  ranking_score: null
  l2: table
  l2_weight: 1.0e-4
  dropout: 0.1
train:  # SimpleX's cut-and-roll-back schedule
  lr_cut: 0.1
  patience: 3
  clip_norm: 10.0
  lr: 1.0e-3
suggested:
  num_negatives: 100
