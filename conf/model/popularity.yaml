# @package _global_
model:
  _target_: torchrec_gnn.models.Popularity
