# A table with a row per interaction, or a folder with train.txt, test.txt and perhaps valid.txt.
_target_: torchrec_gnn.data.file_dataset
path: ???

# Columns, by name or by position from 0. null looks for a usual name.
user: null
item: null
rating: null
time: null
weight: null  # null means no weights

# Reading. null detects.
separator: null
header: null
encoding: null
sheet: null
trim: null
decimal: null  # point or comma
day_first: null
time_format: null
mixed_ids: false  # for a folder

min_rating: null
count_repeats: false
log_weights: true
min_per_user: 1
min_per_item: 1

split: auto  # time where the log has times, else random; or last
ties: chance  # or order: rows with equal times follow each other as in the file
test: 0.2
holdout: 0.1
seed: 0

item_table: null  # a second table, with titles and features
item_sheet: null
item_id: null
title: null
features: []

cache: true
