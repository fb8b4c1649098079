import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from experiments.composing import job, options_of

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLES = {
    f"{page.stem}-{number}": code
    for page in PAGES
    for number, code in enumerate(
        re.findall(r"(?<!-->\n)```python\n(.*?)```", page.read_text(), re.DOTALL)
    )
}


@pytest.mark.parametrize("code", EXAMPLES.values(), ids=EXAMPLES)
def test_python_examples_run(code, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(code, {"__name__": "__main__"})
    assert "assert " in code or capsys.readouterr().out, "an example should check or show something"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_parts_from_outside_the_package(tmp_path):
    page = (ROOT / "docs" / "extending.md").read_text()
    for name, content in re.findall(r"<!-- file: (.*?) -->\n```\w+\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    (command,) = re.findall(r"<!-- run -->\n```sh\npython (.*)", page)
    subprocess.run(
        [sys.executable, *command.split(), "hydra.run.dir=run"], cwd=tmp_path, check=True
    )
    metrics = json.loads((tmp_path / "run" / "metrics.json").read_text())
    assert metrics["test/recall@20"] > 2 * metrics["popularity/recall@20"]


@pytest.mark.parametrize("model", options_of("model"))
def test_a_models_page_names_each_of_its_options(model):
    text = "".join(
        (ROOT / "docs" / page).read_text() for page in ("models.md", f"models/{model}.md")
    )
    assert [name for name in job(f"model={model}").model if f"`{name}`" not in text] == ["_target_"]
