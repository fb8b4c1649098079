"""Which pairs a run learns from, chooses by and is tested on."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor

from torchrec_gnn.data.dataset import Dataset
from torchrec_gnn.data.splits import distinct
from torchrec_gnn.errors import InputError

Protocol = Literal["validation", "refit", "final", "paper"]


class Plan(NamedTuple):
    train: Tensor
    """Learnt from while the epoch is chosen, and masked in the choosing."""
    choose_on: Tensor
    final_train: Tensor
    """What the saved model learnt from. Except under `final`, that is the one that is tested."""
    masked_at_test: Tensor
    test: Tensor


def settled(protocol: Protocol | Literal["auto"], dataset: Dataset) -> Protocol:
    if protocol != "auto":
        return protocol
    return "final" if dataset.is_own_log else "validation"


def plan(dataset: Dataset, protocol: Protocol) -> Plan:
    valid, test = dataset.valid, dataset.test
    if dataset.split == "time":  # a user who is new has nothing to be recommended by
        is_warm = torch.bincount(dataset.train[0], minlength=dataset.num_users) > 0
        valid, test = valid[:, is_warm[valid[0]]], test[:, is_warm[test[0]]]
    if not test.numel():
        raise InputError(
            f"{dataset.name} has no test pairs that are not also training pairs. It takes users "
            "with several items: in training and, under a split by time, also after it"
        )
    if protocol == "paper":
        train = dataset.train if dataset.valid_is_supplied else dataset.train_and_valid
        return Plan(train, test, train, train, test)
    if not valid.numel():
        raise InputError(
            f"protocol={protocol} needs a hold-out, and that of {dataset.name} is empty. It takes "
            "new pairs in valid.txt, or dataset.holdout above 0 and users with two training items "
            "(under a split by time, one of them before the hold-out begins)"
        )
    test = distinct(test, dataset.num_items, without=valid)
    if not test.numel():
        raise InputError(
            f"every test pair of {dataset.name} is also in its hold-out, so protocol={protocol} "
            "has nothing to test on. Remove valid.txt, and one is held out of train"
        )
    learnt = {"validation": "train", "refit": "train_and_valid", "final": "all_pairs"}[protocol]
    return Plan(dataset.train, valid, getattr(dataset, learnt), dataset.train_and_valid, test)
