# @package _global_
loss:
  _target_: torchrec_gnn.losses.Multinomial
  kl_weight: 0.2
  anneal_steps: 2000
  score: dot
  ranking_score: null
  l2: batch
  l2_weight: 0.0
  dropout: 0.0
sampler:
  epoch: each_user
train:
  lr: 1.0e-3
suggested:
  num_negatives: 1  # which it ignores
