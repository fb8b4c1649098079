# @package _global_
# Wu et al. (ICDE 2024), from the authors' logs.
defaults:
  - override /dataset: yelp2018
  - override /sampler: uniform
  - override /loss: tuned/mf_ssm_yelp2018
  - override /model: mf

sampler:
  epoch: edge
train:
  epochs: 1000
  patience: 50
  batch_size: 1024
eval:
  every: 1
