# @package _global_
# Kim et al. (SIGIR 2025).
defaults:
  - override /dataset: gowalla
  - override /model: chebycf
