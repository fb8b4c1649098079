# @package _global_
# Wang et al. (KDD 2022), with SELFRec's settings.
defaults:
  - override /dataset: yelp2018
  - override /sampler: uniform
  - override /loss: tuned/directau_paper
  - override /model: lightgcn

sampler:
  epoch: filtered_edge
train:
  epochs: 50
  patience: null
  batch_size: 2048
eval:
  every: 1
