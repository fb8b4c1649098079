"""From the training graph to batches."""

from torchrec_gnn.samplers.base import Sampler
from torchrec_gnn.samplers.uniform import UniformSampler

__all__ = ["Sampler", "UniformSampler"]
