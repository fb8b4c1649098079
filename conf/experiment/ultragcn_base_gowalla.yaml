# @package _global_
# Without the item-item term. No config was released, so the rest is the full model's.
defaults:
  - ultragcn_gowalla
  - override /loss: tuned/ultragcn_base_gowalla
