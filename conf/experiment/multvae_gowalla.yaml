# @package _global_
# Liang et al. (WWW 2018) have no figure on this split; the widths and batch are theirs.
defaults:
  - override /dataset: gowalla
  - override /model: multvae

train:
  batch_size: 500
