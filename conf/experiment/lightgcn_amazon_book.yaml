# @package _global_
defaults:
  - lightgcn_gowalla
  - _self_
  - override /dataset: amazon_book

train:
  batch_size: 8192
