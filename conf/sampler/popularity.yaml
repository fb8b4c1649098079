_target_: torchrec_gnn.samplers.PopularitySampler
num_negatives: ${suggested.num_negatives}
epoch: user  # user, edge, filtered_edge or item
power: 0.75
