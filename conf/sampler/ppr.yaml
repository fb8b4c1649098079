_target_: torchrec_gnn.samplers.PPRSampler
num_negatives: ${suggested.num_shared}  # shared by the batch
epoch: user  # user, edge, filtered_edge, item or each_user
max_hard: 6
curriculum: true
first_rank: 50
last_rank: 150
num_walks: 500
