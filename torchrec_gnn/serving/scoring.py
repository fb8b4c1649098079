"""Scores of given pairs."""

from typing import Any

import numpy as np
import torch

from torchrec_gnn.data.vocabulary import Coded
from torchrec_gnn.serving import ids
from torchrec_gnn.serving.request import find_users
from torchrec_gnn.serving.served import Served


def score_pairs(
    run: Served, users: Coded, items: Coded, unknown_users: ids.UnknownUsers, skip_unknown: bool
) -> np.ndarray:
    """NaN where a pair is skipped. Each distinct user's vector or history is made once."""
    ids.check_unknown_users(unknown_users)
    find_users([run.dataset.users], users.distinct, unknown_users)  # which counts them in the log
    request = run.request(users.distinct, may_be_new=unknown_users != "error")
    known = ids.in_list(run.dataset.items, "item", items.distinct, skip_unknown)
    run.note_what_was_learnt()
    rows, columns = users.codes.to(run.device), known[items.codes].to(run.device)
    is_skipped = columns < 0
    vectors: Any
    if request.has_new_users and unknown_users == "popular":
        vectors = run.source.of_histories(run.histories_of(request))
    else:
        vectors = run.source.of_users(request.users.clamp(min=0))
        if request.has_new_users:
            is_skipped |= (request.users < 0)[rows]
    scores = run.ranking.pairs(vectors, rows, columns.clamp(min=0))
    return scores.masked_fill_(is_skipped, torch.nan).numpy(force=True)
