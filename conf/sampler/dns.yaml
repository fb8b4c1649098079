_target_: torchrec_gnn.samplers.DNSSampler
num_negatives: 1
epoch: user  # user, edge, filtered_edge, item or each_user
num_candidates: 4  # for each negative
