# @package _global_
# Mao et al. (CIKM 2021), from the authors' configs. A correct run looks stuck at first.
defaults:
  - override /dataset: ml1m
  - override /sampler: uniform
  - override /loss: tuned/ultragcn_ml1m
  - override /model: tuned/ultragcn_ml1m

train:
  epochs: 2000
  patience: 50
  batch_size: 1024
eval:
  every: 5
  every_epoch_from: 50
