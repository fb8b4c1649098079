# @package _global_
# No config was released, so this takes MF-CCL's.
defaults:
  - override /dataset: amazon_book
  - override /sampler: uniform
  - override /loss: tuned/mf_ccl_amazon_book
  - override /model: tuned/lightgcn_ccl

sampler:
  epoch: edge
train:
  epochs: 100
  batch_size: 512
eval:
  every: 1
  monitor: recall@20
