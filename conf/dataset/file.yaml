# A folder with train.txt, test.txt and perhaps valid.txt.
_target_: torchrec_gnn.data.read_splits
path: ???
holdout: 0.1
seed: 0
mixed_ids: false
