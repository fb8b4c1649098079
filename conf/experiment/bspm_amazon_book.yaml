# @package _global_
# Choi et al. (SIGIR 2023).
defaults:
  - override /dataset: amazon_book
  - override /model: tuned/bspm_amazon_book
