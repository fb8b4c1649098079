# @package _global_
# The ablation NGCF-f of He et al. (SIGIR 2020).
defaults:
  - ngcf_amazon_book
  - _self_

model:
  num_layers: 2
  readout: sum
  transform: false
