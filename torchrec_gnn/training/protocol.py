"""Which pairs a run learns from, chooses by and is tested on."""

from typing import Literal, NamedTuple

from torch import Tensor

from torchrec_gnn.data import Dataset
from torchrec_gnn.data.splits import distinct
from torchrec_gnn.errors import InputError

Protocol = Literal["validation", "refit", "paper"]


class Plan(NamedTuple):
    train: Tensor
    """Learnt from while the epoch is chosen, and masked in the choosing."""
    choose_on: Tensor
    final_train: Tensor
    """What the tested model learnt from."""
    masked_at_test: Tensor
    test: Tensor


def plan(dataset: Dataset, protocol: Protocol) -> Plan:
    if not dataset.test.numel():
        raise InputError(f"{dataset.name} has no test pairs that are not also training pairs")
    if protocol == "paper":
        train = dataset.train if dataset.valid_is_supplied else dataset.train_and_valid
        return Plan(train, dataset.test, train, train, dataset.test)
    if not dataset.valid.numel():
        raise InputError(
            f"protocol={protocol} needs a hold-out, and that of {dataset.name} is empty. It takes "
            "new pairs in valid.txt, or dataset.holdout above 0 and users with two training items"
        )
    test = distinct(dataset.test, dataset.num_items, without=dataset.valid)
    if not test.numel():
        raise InputError(
            f"every test pair of {dataset.name} is also in its hold-out, so protocol={protocol} "
            "has nothing to test on. Remove valid.txt, and one is held out of train"
        )
    final_train = dataset.train_and_valid if protocol == "refit" else dataset.train
    return Plan(dataset.train, dataset.valid, final_train, dataset.train_and_valid, test)
