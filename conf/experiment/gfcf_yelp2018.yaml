# @package _global_
# Shen et al. (CIKM 2021).
defaults:
  - override /dataset: yelp2018
  - override /model: gfcf
