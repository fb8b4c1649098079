"""A process-wide setting, so the command makes it and the library does not."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing_torch() -> Iterator[None]:
    """Spares the garbage collector a million objects that live until exit, a third of start-up."""
    if "torch" in sys.modules:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        freeze_objects()
        gc.enable()


def freeze_objects() -> None:
    gc.freeze()
    atexit.register(gc.unfreeze)  # or PyTorch's extensions report their objects as leaked
