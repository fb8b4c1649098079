# @package _global_
# No reference code exists, so this follows NGCF's schedule.
defaults:
  - override /dataset: amazon_book
  - override /sampler: uniform
  - override /loss: bpr
  - override /model: sage

train:
  epochs: 400
  patience: 5
  batch_size: 1024
eval:
  every: 10
