"""The manual's ```python blocks run, and its `$ demur` lines print what is shown under them."""

import re
import shlex
from contextlib import chdir
from pathlib import Path

import pytest
from click.testing import CliRunner

import demur
from demur.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ demur (.*)\n((?:(?!\$).*\n)*)", re.MULTILINE)


def page_name(page):
    return str(page.relative_to(ROOT))


def run(arguments):
    done = CliRunner().invoke(app, shlex.split(arguments, comments=True))
    assert done.exit_code == 0, f"demur {arguments}\n{done.output}{done.exception!r}"
    return done.stdout


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """Many pages begin with `demur demo`, so it runs once: its folder, and what it printed."""
    with chdir(tmp_path_factory.mktemp("demo")):
        return Path("demur-demo").absolute(), run("demo")


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=page_name)
def test_examples_run(page, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    namespace = {"__name__": "__main__"}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(compile(code, page, "exec"), namespace)
            continue
        for arguments, shown in COMMAND.findall(code.replace("\\\n", " ")):
            if shlex.split(arguments, comments=True) == ["demo"]:
                folder, printed = demo
                folder.copy_into(tmp_path)
            else:
                printed = run(arguments)
            for paragraph in shown.strip().split("\n\n"):
                assert paragraph in printed


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)[^)]*\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_table_of_fewest_labels_is_what_plan_gives():
    page = (ROOT / "docs" / "review.md").read_text()
    rows = re.findall(r"^\| (\d+)% \| (\d+) \| (\d+) \|$", page, re.MULTILINE)
    needs = [demur.plan(int(alpha) / 100).needs[0] for alpha, _, _ in rows]
    assert len(rows) == 4
    assert [(need.psp, need.rule) for need in needs] == [(int(a), int(b)) for _, a, b in rows]
    assert f"{demur.plan(0.02, by='class', classes=77).needs[0].rule} at 2% with 77" in page
