# @package _global_
# Steck (WWW 2019), with the BARS benchmark's setting.
defaults:
  - override /dataset: gowalla
  - override /model: tuned/ease_gowalla
