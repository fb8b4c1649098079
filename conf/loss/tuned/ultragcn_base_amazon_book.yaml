# @package _global_
defaults:
  - /loss/tuned/ultragcn_amazon_book@_global_
  - _self_

loss:
  item_weight: 0
