# @package _global_
# The paper has no public data, so these settings are ours, chosen on validation.
defaults:
  - override /dataset: citeulike_t
  - override /sampler: ppr
  - override /loss: tuned/pinsage_content
  - override /model: tuned/pinsage_citeulike_t

train:
  epochs: 12
