# @package _global_
# The paper has no public data, so these settings are ours, chosen on validation.
defaults:
  - override /dataset: ml100k
  - override /sampler: ppr
  - override /loss: tuned/pinsage_content
  - override /model: pinsage

model:
  feature_dropout: 0.1
sampler:
  epoch: filtered_edge
