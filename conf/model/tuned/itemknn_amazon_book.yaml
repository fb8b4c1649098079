# @package _global_
defaults:
  - /model/itemknn@_global_
  - _self_

model:
  num_neighbors: 10
  similarity: pearson
  centered: true
