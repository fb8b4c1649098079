# @package _global_
# Wu et al. (SIGIR 2021), with edge dropout.
defaults:
  - override /dataset: yelp2018
  - override /sampler: uniform
  - override /loss: bpr
  - override /model: sgl

train:
  epochs: 1000
  patience: 10
  batch_size: 2048
eval:
  every: 1
