# @package _global_
# Mao et al. (CIKM 2021), from the authors' configs. A correct run looks stuck at first.
defaults:
  - override /dataset: amazon_cds
  - override /sampler: uniform
  - override /loss: tuned/ultragcn_amazon_cds
  - override /model: tuned/ultragcn_paper

train:
  epochs: 2000
  patience: 15
  batch_size: 1024
eval:
  every: 5
  every_epoch_from: 50
