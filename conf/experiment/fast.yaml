# @package _global_
# The quickest route to good vectors of width 64, on any data set.
defaults:
  - override /model: cosinegcn

train:
  epochs: 30
  lr: 0.06
  lr_decay: 0.92
