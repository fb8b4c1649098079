import pytest
import torch

from torchrec_gnn import cgroups
from torchrec_gnn.devices import total_memory, usable_memory

CPU = torch.device("cpu")
UNLIMITED = 9223372036854771712  # as version 1 writes it


@pytest.mark.parametrize(
    ("groups", "kind", "root", "files"),
    [
        pytest.param("0::/", "cgroup2", "/", {"memory.max": 5000}, id="v2 container"),
        pytest.param(
            "0::/job/step",
            "cgroup2",
            "/",
            {"job/memory.max": 5000, "job/step/memory.max": "max", "other/memory.max": 1},
            id="v2 limit above",
        ),
        pytest.param(
            "0::/job/step",
            "cgroup2",
            "/",
            {"job/memory.max": 9000, "job/step/memory.max": 5000},
            id="v2 own limit",
        ),
        pytest.param(
            "5:cpu:/other\n4:memory:/job/step\n0::/other",
            "cgroup",
            "/",
            {
                "job/memory.limit_in_bytes": 5000,
                "job/step/memory.limit_in_bytes": UNLIMITED,
                "other/memory.limit_in_bytes": 1,
            },
            id="v1 limit above",
        ),
        pytest.param(
            "4:hugetlb,memory:/docker/abc/job",
            "cgroup",
            "/docker/abc",
            {"memory.limit_in_bytes": 9000, "job/memory.limit_in_bytes": 5000},
            id="v1 group in a container",
        ),
        pytest.param(
            "4:memory:/pod/abc",
            "cgroup",
            "/pod/abc",
            {
                "memory.limit_in_bytes": UNLIMITED,
                "memory.stat": "rss 1\nhierarchical_memory_limit 5000\nhierarchical_memsw_limit 2",
            },
            id="v1 limit outside the container",
        ),
    ],
)
def test_memory_is_within_the_tightest_cgroup(tmp_path, monkeypatch, groups, kind, root, files):
    for name, content in files.items():
        (file := tmp_path / "the groups" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{content}\n")
    (tmp_path / "cgroup").write_text(f"{groups}\n")
    (tmp_path / "mountinfo").write_text(
        "27 1 8:1 / / rw - ext4 /dev/sda rw\n"
        f"40 27 0:36 {root} {tmp_path}/the\\040groups rw shared:9 - {kind} cgroup rw\n"
    )
    monkeypatch.setattr(cgroups, "PROCESS", tmp_path)
    assert total_memory(CPU) == usable_memory(CPU) == 5000


def test_a_system_without_cgroups_has_no_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(cgroups, "PROCESS", tmp_path)
    assert cgroups.memory_limits() == []
