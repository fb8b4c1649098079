# @package _global_
# Shen et al. (CIKM 2021).
defaults:
  - override /dataset: gowalla
  - override /model: gfcf
