# @package dataset
_target_: torchrec_gnn.data.published_dataset
name: ???
root: ${data_root}
split: auto  # the papers' own; or last or time, where the rows have times
ties: chance
holdout: 0.1
seed: 0
url: null
