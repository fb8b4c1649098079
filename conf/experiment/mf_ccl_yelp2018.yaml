# @package _global_
# Mao et al. (CIKM 2021), from the authors' configs.
defaults:
  - override /dataset: yelp2018
  - override /sampler: uniform
  - override /loss: tuned/mf_ccl_yelp2018
  - override /model: tuned/mf_ccl

sampler:
  epoch: edge
train:
  epochs: 100
  batch_size: 512
eval:
  every: 1
  monitor: recall@20
