"""The manual's examples run, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from scans import command

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]
EXTENDING = ROOT / "docs/how-to/extend-the-reconstruction.md"


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def links(page):
    """(file, anchor) of each link and picture within the repository."""
    for target in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python") and page != EXTENDING], ids=name_of)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for example in blocks(page, "python"):
        exec(compile(example, str(page), "exec"), namespace)


def test_an_operator_and_a_solver_can_be_added_as_the_manual_says(tmp_path):
    """On a copy of `recon`. A block that begins with a file's name is that file, or one line to add to it."""
    package, script = tmp_path / "maskraster", []
    shutil.copytree(ROOT / "recon", package / "recon")
    for block in blocks(EXTENDING, "python"):
        if named := re.match(r"# (recon/\S+)\n", block):
            (package / named[1]).write_text(block, encoding="utf-8")
        else:
            script.append(block)
    for block in blocks(EXTENDING, "diff"):
        name, before, added = block.splitlines(keepends=True)
        file = package / name[1:].strip()
        text = file.read_text(encoding="utf-8")
        assert text.count(before[1:]) == 1, block
        file.write_text(text.replace(before[1:], before[1:] + added[1:]), encoding="utf-8")
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(script)],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_links_lead_somewhere(page):
    broken = [
        (file, anchor) for file, anchor in links(page) if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert {page.resolve() for page in MANUAL} <= {file for file, _ in links(ROOT / "README.md")}


def test_the_command_line_examples_run(tmp_path):
    (block,) = blocks(ROOT / "docs/reference/command-line.md", "sh")
    for line in block.splitlines():
        done = command(*line.split()[1:], cwd=tmp_path)
        assert done.returncode == 0, (line, done.stderr)
