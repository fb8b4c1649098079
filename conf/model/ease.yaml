# @package _global_
model:
  _target_: torchrec_gnn.models.EASE
  l2_weight: 200.0
