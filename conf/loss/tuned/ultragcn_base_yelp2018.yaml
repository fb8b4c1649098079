# @package _global_
defaults:
  - /loss/tuned/ultragcn_yelp2018@_global_
  - _self_

loss:
  item_weight: 0
