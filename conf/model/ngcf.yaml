# @package _global_
model:
  _target_: torchrec_gnn.models.NGCF
  embedding_dim: 64
  num_layers: 3
  form: code  # or paper
  adjacency: null  # mean or symmetric, in place of the form's
  activation: null  # separate, joint or none, in place of the form's
  transform: true
  readout: concat  # or sum
  message_dropout: 0.1
  node_dropout: 0.0
  init: xavier
