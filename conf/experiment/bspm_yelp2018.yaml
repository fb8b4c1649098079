# @package _global_
# Choi et al. (SIGIR 2023).
defaults:
  - override /dataset: yelp2018
  - override /model: tuned/bspm_yelp2018
