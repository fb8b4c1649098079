# @package _global_
defaults:
  - lightgcn_gowalla
  - override /dataset: yelp2018
