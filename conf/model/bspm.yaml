# @package _global_
model:
  _target_: torchrec_gnn.models.BSPM
  rank: auto  # 448, or fewer on a small catalogue
  ideal_weight: 0.2
  time: 2.5
  steps: 1
  solver: rk4  # or euler
  merge: early  # or late
  residual: false
