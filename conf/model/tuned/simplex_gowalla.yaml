# @package _global_
defaults:
  - /model/simplex@_global_
  - _self_

model:
  pooling: user_attention
  gate: 0.8
  bias: false
  max_history: null
  init: 1.0e-4
  history_table: true
  attend_to_padding: true
