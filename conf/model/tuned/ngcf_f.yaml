# @package _global_
defaults:
  - /model/ngcf@_global_
  - _self_

model:
  num_layers: 2
  readout: sum
  transform: false
