# @package dataset
_target_: torchrec_gnn.data.published_dataset
name: ???
root: ${data_root}
holdout: 0.1
seed: 0
url: null
