"""The memory that Linux's control groups allow this process, as in a container or a Slurm job."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

PROCESS = Path("/proc/self")

# Version 2's file, and version 1's two. The last includes the groups that a container cannot see.
LIMITS = {
    "memory.max": r"^(\d+)$",
    "memory.limit_in_bytes": r"^(\d+)$",
    "memory.stat": r"^hierarchical_memory_limit (\d+)$",
}


def memory_limits() -> list[int]:
    """In bytes, of this process's groups and all those above them."""
    return [
        int(limit)
        for folder in _folders()
        for name, pattern in LIMITS.items()
        for limit in re.findall(pattern, _read(folder / name), re.MULTILINE)
    ]


def _folders() -> Iterator[Path]:
    """A mount may show just a part of the hierarchy, from its `root` down."""
    groups = re.findall(r"^\d+:([^:]*):(.*)$", _read(PROCESS / "cgroup"), re.MULTILINE)
    mounts = re.findall(
        r"^(?:\S+ ){3}(\S+) (\S+) .* - (cgroup2?) ", _read(PROCESS / "mountinfo"), re.MULTILINE
    )
    for controllers, path in groups:
        if controllers and "memory" not in controllers.split(","):
            continue
        group, wanted = PurePosixPath(path), "cgroup" if controllers else "cgroup2"
        for root, mount, kind in mounts:
            if kind == wanted and group.is_relative_to(root := _unescaped(root)):
                own = group.relative_to(root)
                yield from (Path(_unescaped(mount), level) for level in (own, *own.parents))


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), path)


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="surrogateescape")
    except OSError:  # another system, another version, or a group without this controller
        return ""
