# @package _global_
# Lee et al. (RecSys 2024). Their own figures are on another split.
defaults:
  - override /dataset: yelp2018
  - override /sampler: uniform
  - override /loss: bpr
  - override /model: tuned/lightgcnpp_yelp2018

train:
  epochs: 1000
  patience: 5
  batch_size: 2048
eval:
  every: 20
