# Generated listeners and albums with planted tastes.
_target_: torchrec_gnn.data.demo_dataset
holdout: 0.1
seed: 0
