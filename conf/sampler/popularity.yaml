_target_: torchrec_gnn.samplers.PopularitySampler
num_negatives: ${suggested.num_negatives}
epoch: user  # user, edge, filtered_edge, item or each_user
power: 0.75
