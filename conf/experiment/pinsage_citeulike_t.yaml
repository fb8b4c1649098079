# @package _global_
# The paper has no public data, so these settings are ours, chosen on validation.
defaults:
  - override /dataset: citeulike_t
  - override /sampler: ppr
  - override /loss: tuned/pinsage_content
  - override /model: pinsage

model:
  embedding_dim: 256
  hidden_dim: 32
  cold_rate: 0.5
train:
  epochs: 20
