"""Run folders with chosen numbers in them."""

import json

import numpy as np
import yaml

from torchrec_gnn.files import CONFIG_HEADER

GOWALLA = {"data/users": 29858, "data/items": 40981, "data/train": 810128, "data/test": 217242}


def write_run(root, val, users, metrics=None, **settings):
    """`users` has each user's test recall. Settings are overrides, with __ for a dot."""
    folder = root / str(len(list(root.glob("[0-9]*"))))
    (folder / ".hydra").mkdir(parents=True)
    settings = {key.replace("__", "."): value for key, value in settings.items()}
    choices = {"model": settings.get("model", "MF"), "loss": settings.get("loss", "BPR")}
    config = {
        "seed": settings.get("seed", 0),
        "choices": choices,
        "eval": {"monitor": "recall@20"},
        "model": {"_target_": f"torchrec_gnn.models.{choices['model']}", "embedding_dim": 64},
        "sampler": {"_target_": "torchrec_gnn.samplers.UniformSampler"},
        "loss": {"_target_": f"torchrec_gnn.losses.{choices['loss']}"},
    }
    for key, value in settings.items():
        if "." in key:
            config.setdefault(key.split(".")[0], {})[key.split(".")[1]] = value
    (folder / "config.yaml").write_bytes(CONFIG_HEADER + yaml.safe_dump(config).encode())
    overrides = [f"{key}={value}" for key, value in settings.items()]
    (folder / ".hydra/overrides.yaml").write_text(yaml.safe_dump(overrides))
    test = float(np.mean(users))
    numbers = {
        "val/recall@20": val,
        "test/recall@20": test,
        "val/ndcg@20": 1 - val,
        "test/ndcg@20": test / 2,
        "protocol": "validation",
        "best_epoch": 2,
        "data/name": "toy",
        "data/fingerprint": "a",
        "data/users": 9,
        "data/items": 9,
        "data/test": 9,
        "data/users_tested": len(users),
    }
    (folder / "metrics.json").write_text(json.dumps(numbers | (metrics or {})))
    history = [
        {"epoch": epoch, "time/epoch_s": 1.5, "train/loss": 1 / epoch, "val/recall@20": val * share}
        for epoch, share in [(1, 0.5), (2, 1), (3, 0.9)]
    ]
    (folder / "history.json").write_text(json.dumps(history))
    np.savez(folder / "per_user.npz", **{"recall@20": np.array(users, np.float32)})
    return folder
