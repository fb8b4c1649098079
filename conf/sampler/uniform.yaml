_target_: torchrec_gnn.samplers.UniformSampler
num_negatives: 1
epoch: user  # user, edge or filtered_edge
