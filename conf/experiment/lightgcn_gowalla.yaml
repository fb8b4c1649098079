# @package _global_
# He et al. (SIGIR 2020), three layers, with the settings and start of their PyTorch code.
defaults:
  - override /dataset: gowalla
  - override /sampler: uniform
  - override /loss: bpr
  - override /model: tuned/lightgcn_paper

train:
  epochs: 1000
  patience: 5
  batch_size: 2048
eval:
  every: 20
