# @package _global_
model:
  _target_: torchrec_gnn.models.ChebyCF
  rank: auto  # 512, or fewer on a small catalogue
  ideal_weight: 0.2
  order: 8
  flatness: 1.5
  degree_power: 0.4
