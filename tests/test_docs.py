"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest
from scans import command

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for example in examples(page):
        exec(compile(example, str(page), "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_command_line_examples_run(tmp_path):
    (block,) = re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs/command-line.md").read_text(), re.MULTILINE | re.DOTALL)
    for line in block.splitlines():
        done = command(*line.split()[1:], cwd=tmp_path)
        assert done.returncode == 0, (line, done.stderr)
