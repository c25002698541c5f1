"""The public names: which they are, their signatures and their docstrings."""

import ast
import doctest
import inspect
import os
import re
import subprocess
import sys
from collections import Counter
from importlib import import_module, metadata
from pathlib import Path

import pytest

import demur
from demur.cli.commands import COMMANDS

ROOT = Path(__file__).parent.parent
SOURCES = sorted((ROOT / "src" / "demur").rglob("*.py"))
# What users call on a public object. Its other methods are for other layers.
CALLED = re.compile(
    r"fit|predict(_set|_interval|_block|_calibrated)?|decide|count|summarise|rule|accepts"
    r"|flag|from_normal|to_sql|p_values"
    r"|threshold|choose|quantile|interval|cdf|crps|update|replay|forget|online|to_pandas|filled|save|to_bytes"
)


def public_objects():
    for module in (demur, demur.metrics, demur.plot, demur.sets):
        for name in module.__all__:
            if callable(own := getattr(module, name)):
                yield own
            if inspect.isclass(own) and own is not demur.RenumberedClassifier:
                yield from (getattr(own, key) for key in dir(own) if CALLED.fullmatch(key))


PUBLIC = {own.__qualname__ + own.__module__: own for own in public_objects() if callable(own)}


def docstrings_with_examples():
    for path in (path for path in SOURCES if ">>>" in path.read_text()):
        module = ".".join(path.relative_to(ROOT / "src").with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text())):
            has_one = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
            if has_one and ">>>" in (text := ast.get_docstring(node) or ""):
                yield pytest.param(module, text, id=f"{module}.{getattr(node, 'name', '')}")


def test_the_api_page_lists_exactly_the_public_names():
    lines = re.findall("^::: (.+)", (ROOT / "docs" / "api.md").read_text(), re.MULTILINE)
    listed = [name for name in " ".join(lines).split() if "." not in name]
    assert sorted(listed) == sorted(demur.__all__)


def test_the_version_is_that_of_the_package_and_of_the_changelog():
    assert demur.__version__ == metadata.version("demur")
    assert f"## {demur.__version__}\n" in (ROOT / "CHANGELOG.md").read_text()


@pytest.mark.parametrize(("module", "text"), list(docstrings_with_examples()))
def test_an_example_gives_what_it_shows(module, text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    names = {} if "Examples:" in text else dict(vars(import_module(module)))
    example = doctest.DocTestParser().get_doctest(text, names, module, None, None)
    assert not doctest.DocTestRunner().run(example).failed


@pytest.mark.parametrize("own", PUBLIC.values(), ids=lambda own: own.__qualname__)
def test_a_public_docstring_has_its_arguments_its_result_and_an_example(own):
    assert "Examples:" in own.__doc__
    if inspect.isclass(own) and "Args:" not in own.__doc__:
        return  # users are given these, and do not make them
    signature = inspect.signature(own)
    arguments = own.__doc__.partition("Args:")[2]
    described = re.findall(r"\w+", " ".join(re.findall(r"^ +([\w*, ]+):", arguments, re.M)))
    assert set(signature.parameters) - {"self", "guarantee", "origin", "shift"} <= set(described)
    assert signature.return_annotation is None or "Returns:" in own.__doc__


@pytest.mark.parametrize("own", PUBLIC.values(), ids=lambda own: own.__qualname__)
def test_only_a_models_own_arguments_are_taken_unnamed(own):
    if not (inspect.isclass(own) and issubclass(own, Exception)):
        parameters = inspect.signature(own).parameters.values()
        assert {one.name for one in parameters if one.kind == one.VAR_KEYWORD} <= {"params"}


@pytest.mark.parametrize("name", [name for name in COMMANDS if name != "demo"])
def test_a_command_has_a_flag_for_each_keyword_of_its_function(name):
    flags = {flag.name for flag in COMMANDS[name].params} - {"as_json", "report", "group"}
    flags = {"bounds" if flag in ("lowest", "highest") else flag for flag in flags}
    keywords = inspect.signature(getattr(demur, f"{name}_file")).parameters
    assert flags == set(keywords) - {"progress", "report"}


def test_a_type_checker_finds_a_mistyped_keyword(tmp_path):
    calls = [
        "demur.SplitConformalRegressor(model).predict_interval([[1]], confidnce=0.9)",
        "demur.SelectiveClassifier(model).decide([[1]], gaurd=False)",
        'demur.rule_file("h.csv", alpha=0.1, save="rule.json")',
        'demur.decide_file("h.csv", "b.csv", alpha=0.1, lower="low")',
        'demur.Selector([[1, 0]], [0]).decide([[1, 0]], alpha="2%")',
    ]
    right = "demur.SplitConformalRegressor(model).predict_interval([[1]], confidence=0.9).lower"
    start = ["import typing", "import demur", "model: typing.Any", right]
    (program := tmp_path / "program.py").write_text("\n".join(start + calls))
    # Only demur's own signatures matter here, and not its bodies or the libraries' types.
    quick = "--follow-imports=silent", "--no-site-packages", "--ignore-missing-imports"
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *quick, f"--cache-dir={os.devnull}", program],
        cwd=ROOT,
        env=os.environ | {"MYPYPATH": "src"},
        capture_output=True,
        text=True,
        check=False,
    )
    lines = re.findall(r"program.py:(\d+): error", done.stdout)
    assert set(map(int, lines)) == set(range(len(start) + 1, len(start + calls) + 1)), done.stdout


def test_a_class_name_has_one_meaning():
    live = (path for path in SOURCES if path.parent.name != "schemas")  # they mirror the others
    names = Counter(
        name for path in live for name in re.findall(r"^class (\w+)", path.read_text(), re.M)
    )
    assert [name for name, times in names.items() if times > 1] == []
