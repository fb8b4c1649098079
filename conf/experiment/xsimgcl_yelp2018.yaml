# @package _global_
# Yu et al. (TKDE), with the settings of their library, SELFRec.
defaults:
  - override /dataset: yelp2018
  - override /sampler: uniform
  - override /loss: tuned/simgcl
  - override /model: xsimgcl

train:
  epochs: 20
  patience: null
  batch_size: 2048
eval:
  every: 1
