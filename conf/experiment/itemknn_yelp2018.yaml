# @package _global_
# The BARS benchmark's settings.
defaults:
  - override /dataset: yelp2018
  - override /model: tuned/itemknn_yelp2018
