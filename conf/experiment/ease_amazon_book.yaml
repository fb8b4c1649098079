# @package _global_
# Steck (WWW 2019), with the BARS benchmark's setting.
defaults:
  - override /dataset: amazon_book
  - override /model: tuned/ease_amazon_book
