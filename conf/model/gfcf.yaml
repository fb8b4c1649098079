# @package _global_
model:
  _target_: torchrec_gnn.models.GFCF
  rank: 256
  ideal_weight: 0.3
