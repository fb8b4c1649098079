# @package _global_
defaults:
  - /model/itemknn@_global_
  - _self_

model:
  num_neighbors: 150
  similarity: pearson
  centered: true
