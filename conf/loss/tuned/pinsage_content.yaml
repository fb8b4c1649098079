# @package _global_
defaults:
  - /loss/softmax@_global_
  - _self_

loss:
  score: cosine
  temperature: 0.12
