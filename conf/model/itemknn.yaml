# @package _global_
model:
  _target_: torchrec_gnn.models.ItemKNN
  num_neighbors: 100
  similarity: cosine  # or pearson
  centered: false
