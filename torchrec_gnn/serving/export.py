"""A run's vectors, for another system to serve."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from torchrec_gnn.errors import InputError
from torchrec_gnn.files import replacing, write_json
from torchrec_gnn.serving.learnt import Learnt
from torchrec_gnn.serving.parquet import write_parquet
from torchrec_gnn.serving.ranking import DotRanking
from torchrec_gnn.serving.served import Served

log = logging.getLogger(__name__)

LOSS = "recall_loss.json"
SIDES = ("user", "item")
FILES = [
    *(f"{side}{ending}" for side in SIDES for ending in ("s.parquet", "s.npy", "_ids.npy")),
    "seen.parquet",
    LOSS,
]


def export(run: Served, folder: Path) -> None:
    matrices = run.by_vectors.users, run.by_vectors.ranking.items
    if not isinstance(run.by_vectors.ranking, DotRanking):
        name = type(run.by_vectors.ranking.score).__name__
        raise InputError(f"this run ranks by {name}, which no inner product of vectors can replace")
    if taken := [name for name in FILES if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]} exists; choose another folder")
    loss = None if run.learnt.scorer is None else _loss(run.learnt)
    run.note_what_was_learnt()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        if loss:  # first, so that the vectors are never there without it
            write_json(loss, folder / LOSS)
        _write(run, matrices, folder)
    except BaseException:
        for name in FILES:
            (folder / name).unlink(missing_ok=True)
        raise
    if loss:
        log.warning(f"{loss['note']} {folder / LOSS} has the figures.")


def _loss(learnt: Learnt) -> dict[str, Any]:
    """What the run's own test measured of the vectors alone, and of the whole model."""
    recalls, protocol = learnt.recalls, learnt.protocol
    measured = {}
    for key in (key.removeprefix("vectors/") for key in recalls if key.startswith("vectors/")):
        alone, whole = recalls[f"vectors/{key}"], recalls[f"test/{key}"]
        lost = 1 - alone / whole if whole else None
        measured[key] = {"vectors": alone, "recommend": whole, "share_lost": lost}
    key = "recall@20" if "recall@20" in measured else next(iter(measured))
    sample = ", on a sample of users" if "data/users_testable" in recalls else ""
    note = (
        f"These are the encoder's vectors, without the graph filter, so they rank otherwise than "
        f"`recommend`. Alone they reach a test {key.capitalize()} of "
        f"{measured[key]['vectors']:.4f}, and with the filter {measured[key]['recommend']:.4f} "
        f"(protocol={protocol}{sample})."
    )
    return {"note": note, "protocol": protocol} | measured


def _write(run: Served, matrices: tuple[Tensor, Tensor], folder: Path) -> None:
    ids = run.dataset.users.ids, run.dataset.items.ids
    titles = {} if run.dataset.titles is None else {"title": run.dataset.titles}
    details: list[dict] = [
        {},
        titles | {"trained": ~run.by_vectors.ranking.untrained.cpu().numpy()},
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
    positions = run.seen.row, run.seen.col
    pairs = {
        side: np.array(own, dtype=object)[position.cpu().numpy()]
        for side, own, position in zip(SIDES, ids, positions, strict=True)
    }
    write_parquet([pd.DataFrame(pairs, dtype=object)], folder / "seen.parquet")
