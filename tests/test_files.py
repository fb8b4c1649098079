import errno
import os
from pathlib import Path

import filelock
import pytest
import torch

from tests.helpers import clusters
from torchrec_gnn import InputError, fit, load_run
from torchrec_gnn.models import MF
from torchrec_gnn.tensor_files import load_tensors, save_tensors


class Outsider(MF):
    pass


def fit_into(folder, model_class=MF):
    data = clusters()
    return fit(
        model_class(data.num_users, data.num_items), data, train={"epochs": 1}, folder=folder
    )


def test_saved_files_hold_plain_values_and_a_version(tmp_path):
    fit_into(tmp_path)
    for name in "checkpoint.pt", "model.pt":
        assert torch.load(tmp_path / name, weights_only=True)["format_version"] == 4


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "state.pt"
    save_tensors({"value": 1}, path)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(InputError, match=r"state\.pt.*No space left"):
        save_tensors({"value": 2}, path)
    assert load_tensors(path)["value"] == 1
    assert list(tmp_path.iterdir()) == [path]


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (flip_a_bit, "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "damaged"),
        (lambda path: torch.save({"format_version": 1, "object": Path()}, path), "damaged"),
        (lambda path: torch.save([1], path), "not written by"),
        (lambda path: torch.save({"format_version": 99}, path), "format 99"),
    ],
)
def test_unreadable_files_are_refused(tmp_path, spoil, message):
    path = tmp_path / "state.pt"
    save_tensors({"weights": torch.randn(10_000)}, path)
    spoil(path)
    with pytest.raises(InputError, match=message):
        load_tensors(path)


def test_an_outside_class_is_imported_only_with_trust(tmp_path):
    fit_into(tmp_path, Outsider)
    with pytest.raises(InputError, match=r"Outsider; pass trust=True"):
        load_run(tmp_path)
    assert isinstance(load_run(tmp_path, trust=True).model, Outsider)


def test_a_folder_in_use_is_refused(tmp_path):
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="another run"):
        fit_into(tmp_path)
