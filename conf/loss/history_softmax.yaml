# @package _global_
loss:
  _target_: torchrec_gnn.losses.HistorySoftmax
  temperature: auto  # lower for a larger catalogue
  negatives_per_user: 1024
  score: cosine
  ranking_score: dot
  l2: batch
  l2_weight: 0.0
  dropout: 0.0
sampler:
  epoch: each_user
train:
  epochs: 100
  patience: 2
  lr: 0.03
  lr_decay: 0.95
suggested:
  num_negatives: 8  # which it pools
  num_shared: auto
  last_relu: false
