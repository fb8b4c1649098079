# @package _global_
# Steck (WWW 2019), with the BARS benchmark's setting.
defaults:
  - override /dataset: yelp2018
  - override /model: tuned/ease_yelp2018
