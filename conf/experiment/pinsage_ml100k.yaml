# @package _global_
# The paper has no public data, so these settings are ours, chosen on validation.
defaults:
  - override /dataset: ml100k
  - override /sampler: ppr
  - override /loss: tuned/pinsage_content
  - override /model: tuned/pinsage_ml100k

sampler:
  epoch: filtered_edge
