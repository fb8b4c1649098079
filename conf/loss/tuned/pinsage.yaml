# @package _global_
# PinSAGE's max-margin loss, on cosines.
defaults:
  - /loss/hinge@_global_
  - _self_

loss:
  score: cosine
  margin: 0.2
