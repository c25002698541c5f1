"""The manual's ```python blocks run, and so do the `$ demur` lines of its ```console blocks."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import demur

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ demur (.*)", re.MULTILINE)


def page_name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=page_name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    namespace = {"__name__": "__main__"}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(compile(code, page, "exec"), namespace)
            continue
        for arguments in COMMAND.findall(code.replace("\\\n", " ")):
            command = [sys.executable, "-c", "from demur.cli import main; main()"]
            command += shlex.split(arguments, comments=True)
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            assert done.returncode == 0, f"demur {arguments}\n{done.stdout}{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)[^)]*\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_manual_covers_every_public_name():
    manual = "\n".join(page.read_text() for page in PAGES)
    assert [name for name in demur.__all__ if not re.search(rf"\b{name}\b", manual)] == []
