# @package _global_
model:
  _target_: torchrec_gnn.models.GFCF
  rank: auto  # 256, or fewer on a small catalogue
  ideal_weight: 0.3
