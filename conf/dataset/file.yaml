# A table with a row per interaction, a folder of its parts, or a folder with train and test files.
_target_: torchrec_gnn.data.file_dataset
path: ???

# Columns, by name or by position from 0. null looks for a usual name.
user: null
item: null
rating: null
time: null
weight: null  # null means no weights
wide: false  # true: a row for each user and a column for each item

# Reading. null detects.
separator: null
header: null
encoding: null
sheet: null
trim: null
missing: null  # the spellings of "no id", such as ['NULL', 'NA']
float_ids: null  # true reads 7.0 as 7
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
test_path: null  # your own split, as tables like the one at path
valid_path: null

item_table: null  # a second table, with titles and features
item_sheet: null
item_id: null
title: null  # without an item_table, a column of the log
features: []

cache: true
