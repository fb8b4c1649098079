_target_: torchrec_gnn.samplers.InBatchSampler
epoch: user  # user, edge, filtered_edge, item or each_user
