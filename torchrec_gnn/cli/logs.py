"""Where a job's messages go."""

import logging
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from tqdm.auto import tqdm

from torchrec_gnn.cli.torchrun import Stopped, is_follower, own_rank
from torchrec_gnn.errors import InputError


class _AboveProgressBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        whose = f"Rank {own_rank()}: " if is_follower() else ""
        # In one piece, or the lines of several ranks run together.
        tqdm.write(f"{whose}{self.format(record)}\n", file=sys.stderr, end="")


def log_to_terminal() -> AbstractContextManager[None]:
    return _attached(_AboveProgressBar(logging.ERROR if is_follower() else logging.NOTSET))


@contextmanager
def log_to_file(path: Path) -> Iterator[None]:
    handler = logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    with _attached(handler):
        try:
            yield
        except (Exception, Stopped) as error:  # the terminal hears of it further up
            trace = None if isinstance(error, InputError | Stopped) else sys.exc_info()
            handler.handle(logging.makeLogRecord({"msg": f"Error: {error}", "exc_info": trace}))
            raise


@contextmanager
def _attached(handler: logging.Handler) -> Iterator[None]:
    logger = logging.getLogger("torchrec_gnn")
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        handler.close()
