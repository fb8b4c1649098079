_target_: torchrec_gnn.samplers.SharedPopularitySampler
num_negatives: ${suggested.num_shared}
epoch: user  # user, edge, filtered_edge, item or each_user
power: 0.5
