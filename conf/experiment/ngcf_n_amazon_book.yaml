# @package _global_
# The ablation NGCF-n of He et al. (SIGIR 2020).
defaults:
  - ngcf_amazon_book
  - override /model: tuned/ngcf_n
