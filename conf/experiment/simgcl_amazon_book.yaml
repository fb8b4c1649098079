# @package _global_
# Yu et al. (SIGIR 2022), with the settings of their library, SELFRec.
defaults:
  - override /dataset: amazon_book
  - override /sampler: uniform
  - override /loss: tuned/simgcl
  - override /model: tuned/simgcl_amazon_book

train:
  epochs: 20
  patience: null
  batch_size: 2048
eval:
  every: 1
