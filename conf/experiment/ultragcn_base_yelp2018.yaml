# @package _global_
# Without the item-item term. No config was released, so the rest is the full model's.
defaults:
  - ultragcn_yelp2018
  - override /loss: tuned/ultragcn_base_yelp2018
