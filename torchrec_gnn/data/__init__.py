"""Data sets: id vocabularies and splits."""

from torchrec_gnn.data.dataset import Dataset
from torchrec_gnn.data.demo import demo_dataset
from torchrec_gnn.data.published import published_dataset
from torchrec_gnn.data.split_files import read_splits
from torchrec_gnn.data.vocabulary import Vocabulary

__all__ = ["Dataset", "Vocabulary", "demo_dataset", "published_dataset", "read_splits"]
