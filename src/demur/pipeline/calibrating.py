"""A calibrated object and its columns, from a hold-out or from a saved file in its place."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from demur.base.atomic import FilePath
from demur.base.errors import InputError, warn
from demur.base.text import some
from demur.inputs.labels import Labels
from demur.io import paths
from demur.io.reading import JSON_ROWS, Tables, files_of, open_tables
from demur.io.source import Source
from demur.pipeline.class_columns import name_classes
from demur.pipeline.finding import Finder
from demur.pipeline.holdout import HoldOutTable, Task, read_holdout, read_labelled
from demur.pipeline.options import Options
from demur.pipeline.roles import Columns
from demur.saving.loading import load
from demur.saving.saveable import Saveable

TASKS: dict[str, Task] = {"SetPredictor": "sets", "IntervalPredictor": "intervals"}
FLAGS = {
    "by": "by or --group",
    "sets": "set-method",
    "weights": "class-weight",
    "symmetric": "asymmetric",
    "bounds": "min or --max",
}
COMMANDS = {
    "Selector": "decide",
    "Rule": "apply",
    "SetPredictor": "sets",
    "IntervalPredictor": "intervals",
}


@dataclass(frozen=True)
class Calibrated:
    """`made` is a selector, a rule or a predictor. `files` are those that it came from."""

    made: Any
    columns: Columns
    files: list[str]
    holdout: HoldOutTable | None = None

    def save(self, made: Saveable, path: FilePath, options: Options) -> None:
        """Save an object with the names of its columns, so that they need not be given again."""
        columns = self.columns.to_dict() if self.columns.scores else None
        with paths.drafting(path) as draft:
            made.save(draft, model=options.model_name, columns=columns)


def is_saved(holdout: Tables) -> bool:
    is_path = isinstance(holdout, str | os.PathLike)
    return isinstance(holdout, Saveable) or (is_path and paths.extension(holdout) == ".json")


def open_batch(batch: Tables, holdout: Tables, options: Options) -> list[Source]:
    """Open a batch, without the hold-out's files that a folder or a pattern took in."""
    sources = open_tables(batch, options)
    held = {paths.identity(file) for name in _names(holdout) for file in paths.expand(name)}
    both = {file for file in files_of(sources) if paths.identity(file) in held}
    if not 0 < len(both) < len(sources):
        return sources
    if both & set(_names(batch)):  # perhaps by a pattern that the shell filled in
        warn(f"The batch includes the hold-out, {some(sorted(both))}, whose rows are answered too.")
        return sources
    warn(f"Left out of the batch, as the hold-out: {some(sorted(both))}.")
    return [source for source in sources if source.name not in both]


def _names(tables: Tables) -> list[str]:
    listed = tables if isinstance(tables, list | tuple) else [tables]
    names = (os.fspath(table) for table in listed if isinstance(table, str | os.PathLike))
    return [name if paths.is_url(name) else str(Path(name).expanduser()) for name in names]


def calibrate(
    kind: type[Any], holdout: Tables, batch: Source | None, options: Options, **settings: Any
) -> Calibrated:
    """Make a `kind` with those `settings` that are not None, or take a saved one as it is."""
    settings = {name: value for name, value in settings.items() if value is not None}
    task = TASKS.get(kind.__name__, "decisions")
    if not is_saved(holdout):
        table = read_holdout(holdout, options, task, batch)
        return Calibrated(table.calibrate(kind, **settings), table.columns, table.files, table)
    made, files = _load(holdout, options)
    name = files[0] if files else "The object given"
    if not isinstance(made, kind):
        found = type(made).__name__
        mend = f" Use it with demur {COMMANDS[found]}." if found in COMMANDS else ""
        raise InputError(f"{name} is a {found}, not a {kind.__name__}.{mend}")
    if settings:
        flags = (FLAGS.get(setting, setting.replace("_", "-")) for setting in settings)
        raise InputError(
            f"{name} is already calibrated, so it takes no --{' or --'.join(flags)}. To change "
            "that, give the hold-out instead."
        )
    finder = None if batch is None else Finder(batch, options, labelled=False)
    return Calibrated(made, saved_columns(made, finder), files)


def labelled_for(saved: Any, tables: Tables, options: Options) -> tuple[Calibrated, HoldOutTable]:
    """Return a saved object, and labelled rows in the form that it takes."""
    if not is_saved(saved):
        raise InputError("The first input must be a .json that demur rule or --save wrote.")
    made, files = _load(saved, options)
    if type(made).__name__ not in COMMANDS:
        raise InputError(f"A {type(made).__name__} makes no promise to check.")

    def find(finder: Finder, _: Sequence[Source]) -> Columns:
        label = finder.truth((made.table_columns or {}).get("label"))
        return replace(saved_columns(made, finder), label=label)

    table = read_labelled(tables, options, find, "new labels")
    return Calibrated(made, table.columns, files), table


def _load(saved: Any, options: Options) -> tuple[Any, list[str]]:
    if isinstance(saved, Saveable):
        return saved, []
    paths.expand(saved)
    with paths.local_copy(saved) as file:
        with file.open("rb") as text:
            if text.read(100).lstrip().startswith(b"["):
                raise InputError(
                    f"{saved} is a JSON array, not a file that demur saved. {JSON_ROWS}"
                )
        return load(file, model=options.model_name), [os.fspath(saved)]


def saved_columns(made: Any, finder: Finder | None) -> Columns:
    """Return the columns that an object was saved with, or else find them in a table."""
    try:
        saved = made.table_columns and msgspec.convert(made.table_columns, Columns)
    except msgspec.ValidationError as error:
        raise InputError(f"The columns of the saved file are damaged: {error}.") from None
    if finder is None:
        return saved or Columns(())
    task, batch, options = TASKS.get(type(made).__name__), finder.source, finder.options
    classes = () if task == "intervals" else tuple(made.classes.tolist())
    if saved:
        columns = finder.renamed(replace(saved, label=None))
        if len(columns.scores) > 1 and options.score and classes:
            named = name_classes(batch, columns.scores, classes, options)
            columns = replace(columns, classes=named.classes)
    elif task == "intervals":
        columns = finder.for_numbers(None)
    elif task == "sets" or made.holdout.scoring.is_matrix:
        columns = finder.for_classes(
            None, classes, matrix=task == "sets" or not made.holdout.scoring.takes_predicted
        )
        columns = replace(columns, whole=columns.whole if task == "sets" else 1.0)
    else:
        columns = finder.for_confidence(None, classes)
    return _in_order_of(Labels(classes), columns, batch.name) if classes else columns


def _in_order_of(classes: Labels, columns: Columns, source: str) -> Columns:
    if len(columns.scores) == 1 and not columns.is_positive_only:
        return columns
    codes = classes.codes(columns.classes or ()).tolist()
    if sorted(codes) != list(range(len(classes))):
        raise InputError(
            f"The saved classes are {some(classes.values)}, but {source} has scores for "
            f"{some(columns.classes or ())}. Name a column for each with --score, and if need be "
            "their classes with --classes."
        )
    if columns.is_positive_only:
        return replace(columns, classes=classes.values, positive=codes[1])
    scores = tuple(name for _, name in sorted(zip(codes, columns.scores, strict=True)))
    return replace(columns, scores=scores, classes=classes.values)
