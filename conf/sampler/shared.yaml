_target_: torchrec_gnn.samplers.SharedSampler
num_negatives: 500
epoch: user  # user, edge, filtered_edge or item
