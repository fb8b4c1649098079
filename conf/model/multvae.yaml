# @package _global_
defaults:
  - override /loss: multinomial

model:
  _target_: torchrec_gnn.models.MultVAE
  embedding_dim: 600
  latent_dim: 200
  input_dropout: 0.5
  init: 1.0e-2
