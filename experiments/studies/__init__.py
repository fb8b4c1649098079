"""The papers' ablations and comparisons, on any data set."""
