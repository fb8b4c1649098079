# @package _global_
# Wu et al. (SIGIR 2021), with edge dropout.
defaults:
  - override /dataset: amazon_book
  - override /sampler: uniform
  - override /loss: bpr
  - override /model: tuned/sgl_amazon_book

train:
  epochs: 1000
  patience: 10
  batch_size: 2048
eval:
  every: 1
