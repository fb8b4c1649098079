_target_: torchrec_gnn.samplers.InBatchSampler
epoch: user  # user, edge, filtered_edge or item
