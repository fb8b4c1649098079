# @package _global_
# Kim et al. (SIGIR 2025).
defaults:
  - override /dataset: amazon_book
  - override /model: tuned/chebycf_amazon_book
