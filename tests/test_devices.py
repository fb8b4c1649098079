import pytest
import torch

from torchrec_gnn import cgroups
from torchrec_gnn.devices import choose_device, total_memory, usable_memory
from torchrec_gnn.options import OptionError

CPU = torch.device("cpu")
UNLIMITED = 9223372036854771712  # as version 1 writes it
BUILT = "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"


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


def pretend(monkeypatch, built, *capabilities):
    for name, function in {
        "is_available": lambda: True,
        "device_count": lambda: len(capabilities),
        "current_device": lambda: 0,
        "get_arch_list": built.split,
        "get_device_name": lambda _: "Tesla",
        "get_device_capability": lambda index: capabilities[index or 0],
    }.items():
        monkeypatch.setattr(torch.cuda, name, function)


@pytest.mark.parametrize(
    ("built", "capability"),
    [
        (BUILT, (9, 0)),
        (BUILT, (8, 9)),
        (BUILT, (10, 3)),
        ("sm_90a", (9, 0)),
        ("sm_80 compute_80", (12, 0)),
        ("gfx90a gfx942", (9, 4)),
    ],
)
def test_a_gpu_with_kernels_is_taken(monkeypatch, built, capability):
    pretend(monkeypatch, built, capability)
    assert choose_device("auto") == choose_device("cuda") == torch.device("cuda:0")


@pytest.mark.parametrize(
    ("built", "capability"), [(BUILT, (7, 0)), (BUILT, (11, 0)), ("sm_90 compute_90", (8, 6))]
)
def test_a_gpu_without_kernels_is_passed_over_or_refused(monkeypatch, caplog, built, capability):
    pretend(monkeypatch, built, capability, (9, 0))
    assert choose_device("auto") == CPU
    assert "no kernels for Tesla" in caplog.text
    with pytest.raises(OptionError, match=r"device=cuda: .* capability {}\.{}".format(*capability)):
        choose_device("cuda")
    assert choose_device("cuda:1") == torch.device("cuda:1")


def test_a_gpu_whose_driver_does_not_start_is_passed_over_or_refused(monkeypatch):
    def start(_):
        raise RuntimeError("The NVIDIA driver on your system is too old")

    pretend(monkeypatch, BUILT, (9, 0))
    monkeypatch.setattr(torch.cuda, "get_device_capability", start)
    assert choose_device("auto") == CPU
    with pytest.raises(OptionError, match=r"device=cuda:0: .* driver on your system is too old"):
        choose_device("cuda:0")
