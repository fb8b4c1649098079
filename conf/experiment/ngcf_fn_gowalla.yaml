# @package _global_
# The ablation NGCF-fn of He et al. (SIGIR 2020).
defaults:
  - ngcf_gowalla
  - _self_

model:
  num_layers: 2
  readout: sum
  transform: false
  activation: none
