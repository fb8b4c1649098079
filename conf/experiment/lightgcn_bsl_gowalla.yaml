# @package _global_
# Wu et al. (ICDE 2024), from the authors' logs.
defaults:
  - override /dataset: gowalla
  - override /sampler: in_batch
  - override /loss: tuned/lightgcn_bsl_gowalla
  - override /model: tuned/lightgcn_one_layer

sampler:
  epoch: edge
train:
  epochs: 1000
  patience: 50
  batch_size: 2048
eval:
  every: 1
