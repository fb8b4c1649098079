# @package _global_
# Wang et al. (SIGIR 2019). Their figures start from MF's vectors: see train.init_from.
defaults:
  - override /dataset: amazon_book
  - override /sampler: uniform
  - override /loss: tuned/ngcf_amazon_book
  - override /model: ngcf

train:
  epochs: 200
  patience: 5
  batch_size: 1024
eval:
  every: 10
