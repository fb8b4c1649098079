# @package _global_
# The ablation NGCF-f of He et al. (SIGIR 2020).
defaults:
  - ngcf_amazon_book
  - override /model: tuned/ngcf_f
