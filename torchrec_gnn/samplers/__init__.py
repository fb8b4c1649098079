"""From the training graph to batches."""

from torchrec_gnn.samplers.base import Sampler
from torchrec_gnn.samplers.hard import DNSSampler, MixGCFSampler
from torchrec_gnn.samplers.per_row import PopularitySampler, UniformSampler
from torchrec_gnn.samplers.ppr import PPRSampler
from torchrec_gnn.samplers.shared import InBatchSampler, SharedPopularitySampler, SharedSampler

__all__ = [
    "DNSSampler",
    "InBatchSampler",
    "MixGCFSampler",
    "PPRSampler",
    "PopularitySampler",
    "Sampler",
    "SharedPopularitySampler",
    "SharedSampler",
    "UniformSampler",
]
