"""Guards a sweep's folder, before Hydra writes its own record there."""

import sys
from pathlib import Path
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig


class RefuseUsedFolder(Callback):
    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        folder = Path(str(config.hydra.sweep.dir))
        if (folder / "multirun.yaml").exists() and any(folder.rglob("*.pt")):
            # Hydra turns a callback's exceptions into warnings, but lets an exit through.
            sys.exit(f"Error: {folder} already holds a sweep. Choose another hydra.sweep.dir")
