# @package _global_
# The BARS benchmark's settings.
defaults:
  - override /dataset: amazon_book
  - override /model: tuned/itemknn_amazon_book
