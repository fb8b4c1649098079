"""A run's vectors, for another system to serve."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from torch import Tensor

from torchrec_gnn.errors import InputError
from torchrec_gnn.files import replacing
from torchrec_gnn.serving.parquet import write_parquet
from torchrec_gnn.serving.ranking import DotRanking

if TYPE_CHECKING:
    from torchrec_gnn.serving.recommender import Recommender

SIDES = ("user", "item")
FILES = [
    *(f"{side}{ending}" for side in SIDES for ending in ("s.parquet", "s.npy", "_ids.npy")),
    "seen.parquet",
]


def export(recommender: Recommender, folder: Path) -> None:
    matrices = recommender.user_vectors, recommender.by_vectors.ranking.items
    if not isinstance(recommender.by_vectors.ranking, DotRanking):
        name = type(recommender.by_vectors.ranking.score).__name__
        raise InputError(f"this run ranks by {name}, which no inner product of vectors can replace")
    if taken := [name for name in FILES if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]} exists; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        _write(recommender, matrices, folder)
    except BaseException:
        for name in FILES:
            (folder / name).unlink(missing_ok=True)
        raise


def without_filter(recalls: Mapping[str, float], protocol: str) -> str:
    ks = [key.partition("@")[2] for key in recalls if key.startswith("vectors/")]
    k = "20" if "20" in ks else ks[0]
    sample = ", on a sample of users" if "data/users_testable" in recalls else ""
    return (
        f"These are the encoder's vectors, without the graph filter. Alone they reach a test "
        f"Recall@{k} of {recalls[f'vectors/recall@{k}']:.4f}, and with the filter "
        f"{recalls[f'test/recall@{k}']:.4f} (protocol={protocol}{sample})."
    )


def _write(recommender: Recommender, matrices: tuple[Tensor, Tensor], folder: Path) -> None:
    ids = recommender.users, recommender.items
    titles = {} if recommender.dataset.titles is None else {"title": recommender.dataset.titles}
    details: list[dict] = [
        {},
        titles | {"trained": ~recommender.by_vectors.ranking.untrained.cpu().numpy()},
    ]
    for side, own, matrix, more in zip(SIDES, ids, matrices, details, strict=True):
        vectors = np.ascontiguousarray(matrix.cpu().numpy())
        for name, array in (f"{side}s", vectors), (f"{side}_ids", np.array(own)):
            with replacing(folder / f"{name}.npy") as file:
                np.save(file, array, allow_pickle=False)
        frame = pd.DataFrame(vectors).add_prefix("x").assign(id=own, **more)
        entries = ", ".join(f"x{column}" for column in range(vectors.shape[1]))
        columns = ", ".join(["id", *more, f"[{entries}] AS vector"])
        write_parquet([frame], folder / f"{side}s.parquet", columns)
    positions = recommender.seen.row, recommender.seen.col
    pairs = {
        side: np.array(own, dtype=object)[position.cpu().numpy()]
        for side, own, position in zip(SIDES, ids, positions, strict=True)
    }
    write_parquet([pd.DataFrame(pairs, dtype=object)], folder / "seen.parquet")
