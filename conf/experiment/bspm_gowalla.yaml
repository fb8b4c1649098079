# @package _global_
# Choi et al. (SIGIR 2023).
defaults:
  - override /dataset: gowalla
  - override /model: bspm
