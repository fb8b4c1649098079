"""Versioned files of tensors and plain values, which are safe to open."""

import warnings
import zipfile
from pathlib import Path
from typing import Any

import torch

from torchrec_gnn.errors import DamagedError, InputError
from torchrec_gnn.files import MODEL, replacing

FORMAT_VERSION = 4


def save_tensors(content: dict[str, Any], path: Path, durable: bool = True) -> None:
    with replacing(path, durable) as file:
        torch.save({"format_version": FORMAT_VERSION, **content}, file)


def load_tensors(path: Path, mapped: bool = False, verify: bool = True) -> dict[str, Any]:
    """Reads tensors and plain values onto the CPU. Nothing in the file is executed.

    If `mapped`, tensors stay in the file, and processes that read it share their memory.
    """
    try:
        with zipfile.ZipFile(path) as archive:  # `torch.load` ignores the archive's checksums
            if verify and archive.testzip() is not None:
                raise zipfile.BadZipFile
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Validating sparse tensor invariants")  # as it should
            content = torch.load(path, map_location="cpu", weights_only=True, mmap=mapped)
        version = content["format_version"]
    except OSError:
        raise
    except Exception:  # damage can surface in the archive, the unpickler or PyTorch
        raise DamagedError(f"{path} is damaged, or was not written by torchrec-gnn") from None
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
