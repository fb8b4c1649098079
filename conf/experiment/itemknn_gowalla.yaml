# @package _global_
# The BARS benchmark's settings.
defaults:
  - override /dataset: gowalla
  - override /model: tuned/itemknn_gowalla
