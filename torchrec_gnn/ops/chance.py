"""Chance that belongs to an id, and so is the same in any batch and on any rank."""

import torch
from torch import Tensor

LOW_BITS = 2**32 - 1


def new_key(like: Tensor) -> Tensor:
    """One draw from the default generator of this tensor's device."""
    return torch.randint(LOW_BITS + 1, (), device=like.device)


def chance_of(ids: Tensor, key: Tensor) -> Tensor:
    """A whole number below 2³² for each. The dropout kernel computes the same."""
    return _scrambled(_scrambled((ids + key) & LOW_BITS) ^ key)


def _scrambled(bits: Tensor) -> Tensor:
    """The finaliser of MurmurHash3."""
    for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35):
        bits = (bits ^ (bits >> shift)).mul_(factor).bitwise_and_(LOW_BITS)
    return bits ^ (bits >> 16)
