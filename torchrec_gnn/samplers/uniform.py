import torch
from torch import Generator, Tensor

from torchrec_gnn.ops import draw_absent
from torchrec_gnn.samplers.base import Sampler


class UniformSampler(Sampler):
    """Every item is as likely a negative as any other. They are drawn with replacement."""

    def negatives(self, users: Tensor, generator: Generator) -> Tensor:
        if self.filtered:
            return draw_absent(self.graph.interactions, users, self.num_negatives, generator)
        shape = (len(users), self.num_negatives)
        return torch.randint(self.graph.num_items, shape, generator=generator, device=users.device)
