# @package _global_
# Shen et al. (CIKM 2021).
defaults:
  - override /dataset: amazon_book
  - override /model: tuned/gfcf_amazon_book
