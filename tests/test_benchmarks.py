import subprocess
import sys
from pathlib import Path


def test_the_benchmark_prints_a_ratio_for_each_measure():
    command = sys.executable, "-m", "experiments.benchmarks", "demo", "--rounds=1", "--peer-steps=2"
    output = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    rows = [line.split(" | ") for line in output.splitlines() if line.startswith("| demo")]
    assert [row[3] for row in rows] == ["tuned PyG", "tuned PyG", "`implicit`"]
    assert all(float(row[2]) > 0 and float(row[4]) > 0 and "×" in row[5] for row in rows)
