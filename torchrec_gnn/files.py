"""Files that are either whole or absent, and safe to open."""

import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import torch

from torchrec_gnn.errors import InputError

FORMAT_VERSION = 2
MODEL = "model.pt"


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[IO[bytes]]:
    """Writes beside `path`, which keeps its old content until the new is wholly written.

    If it is not `durable`, a power cut may damage it.
    """
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
        partial.replace(path)
    except (OSError, RuntimeError) as error:  # `torch.save` wraps a failed write in the latter
        raise InputError(f"could not write {path}: {error.__context__ or error}") from None
    finally:
        partial.unlink(missing_ok=True)


def save_tensors(content: dict[str, Any], path: Path, durable: bool = True) -> None:
    with replacing(path, durable) as file:
        torch.save({"format_version": FORMAT_VERSION, **content}, file)


def load_tensors(path: Path) -> dict[str, Any]:
    """Reads tensors and plain values onto the CPU. Nothing in the file is executed."""
    try:
        with zipfile.ZipFile(path) as archive:  # `torch.load` ignores the archive's checksums
            if archive.testzip() is not None:
                raise zipfile.BadZipFile
        content = torch.load(path, map_location="cpu", weights_only=True)
        version = content["format_version"]
    except OSError:
        raise
    except Exception:  # damage can surface in the archive, the unpickler or PyTorch
        raise InputError(f"{path} is damaged, or was not written by torchrec-gnn") from None
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade torchrec-gnn"
        )
    return content


def read_run(folder: str | Path) -> dict[str, Any]:
    """The content of a finished run's `model.pt`, given that file or its folder."""
    path = Path(folder).expanduser()
    path = path if path.suffix == ".pt" and path.is_file() else path / MODEL
    if not path.is_file():
        raise InputError(f"{folder} is not a finished run: it has no {MODEL}")
    saved = load_tensors(path)
    if not saved.keys() >= {"recipe", "weights", "dataset"}:
        raise InputError(f"{path} is no run's {MODEL}: it lacks the recipe, weights or data")
    return saved
