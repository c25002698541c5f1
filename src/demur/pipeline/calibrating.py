"""A calibrated object and its columns, from a hold-out or from a saved file in its place."""

import os
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from demur.base.atomic import FilePath
from demur.base.errors import InputError, warn
from demur.base.text import some
from demur.base.wording import command, message, one_of, option
from demur.inputs.labels import Labels
from demur.io import paths
from demur.io.reading import Tables, files_of, is_path, listed_tables, open_tables
from demur.io.source import Source
from demur.pipeline.finding.class_columns import family_of, named_classes
from demur.pipeline.finding.finder import Finder
from demur.pipeline.holdout import LabelledTable, Task, read_holdout, read_labelled
from demur.pipeline.options import TableOptions, given
from demur.pipeline.roles import ColumnRoles
from demur.saving.convert import rebuilt
from demur.saving.saveable import Saveable, load
lazy from demur.io.json_rows import holds_saved_object
lazy from demur.pipeline.finding.flags import FlagSearch
lazy from demur.pipeline.finding.truth import with_marks
lazy from demur.pipeline.labelled_rows import split_table

#: A labelled table, a saved file, or a calibrated object.
HoldOutSource = Tables | Saveable

# What each kind of object needs of a table, and the command that takes it.
KINDS: dict[str, tuple[Task, str]] = {
    "Selector": ("decisions", "decide"),
    "Cascade": ("decisions", "cascade"),
    "Rule": ("decisions", "apply"),
    "Flagger": ("decisions", "flag"),
    "FlagRule": ("decisions", "apply"),
    "SetPredictor": ("sets", "sets"),
    "IntervalPredictor": ("intervals", "intervals"),
}


@dataclass(frozen=True)
class Calibrated[Made: Saveable]:
    """`made` is a selector, a rule or a predictor. `files` are those that it came from."""

    made: Made
    columns: ColumnRoles
    files: list[str]
    holdout: LabelledTable | None = None

    def save(self, path: FilePath, model_name: str | None) -> None:
        """Save the object with the names of its columns, so that they need not be given again."""
        named = copy(self.made)
        named.table_columns = self.columns if self.columns.scores else named.table_columns
        with paths.drafting(path) as draft:
            named.save(draft, model=model_name)


def is_saved(holdout: object) -> bool:
    """Tell a calibrated object, or its .json, from a table."""
    if not is_path(holdout):
        return isinstance(holdout, Saveable)
    if paths.extension(holdout) != ".json" or paths.is_pipe(holdout):
        return False
    return holds_saved_object(paths.expand(holdout)[0])


def open_pair(
    holdout: HoldOutSource, batch: Tables | None, options: TableOptions
) -> tuple[HoldOutSource, list[Source], TableOptions]:
    """Open a batch. Without one, it is the rows of the hold-out's table that have no label."""
    if batch is not None and listed_tables(batch):
        return holdout, open_batch(batch, holdout, options), options
    if is_saved(holdout):
        raise InputError("The batch is lacking: a saved calibration holds no rows to answer.")
    return split_table(open_tables(cast(Tables, holdout), options.reading, "table"), options)


def open_batch(batch: Tables, holdout: HoldOutSource, options: TableOptions) -> list[Source]:
    """Open a batch, without the hold-out's files that a folder or a pattern took in."""
    if sum(map(paths.is_standard, [*listed_tables(holdout), *listed_tables(batch)])) > 1:
        raise InputError("Standard input holds one table, but - is given twice.")
    sources = open_tables(batch, options.reading)
    held = {paths.identity(file) for name in _names(holdout) for file in paths.expand(name)}
    both = {file for file in files_of(sources) if paths.identity(file) in held}
    if not 0 < len(both) < len(sources):
        return sources
    if both & set(_names(batch)):  # perhaps by a pattern that the shell filled in
        warn(f"The batch includes the hold-out, {some(sorted(both))}, whose rows are answered too.")
        return sources
    warn(f"Left out of the batch, as the hold-out: {some(sorted(both))}.")
    return [source for source in sources if source.name not in both]


def _names(tables: object) -> list[str]:
    named = filter(is_path, listed_tables(tables))
    names = (os.fspath(table) for table in named if not paths.is_pipe(table))
    return [name if paths.is_url(name) else str(Path(name).expanduser()) for name in names]


def calibrate[Made: Saveable](
    kind: type[Made],
    holdout: HoldOutSource,
    batch: Source | None,
    options: TableOptions,
    **settings: object,
) -> Calibrated[Made]:
    """Make a `kind` with those `settings` that are not None, or take a saved one as it is."""
    settings = given(settings)
    if not is_saved(holdout):
        table = read_holdout(cast(Tables, holdout), options, KINDS[kind.kind()][0], batch)
        return Calibrated(table.calibrate(kind, **settings), table.columns, table.files, table)
    made, files = _load(holdout, options)
    name = files[0] if files else "The object given"
    if KINDS.get(made.kind()) != KINDS[kind.kind()]:
        hint = "Use it with " + command(KINDS[made.kind()][1]) + "." if made.kind() in KINDS else ""
        raise InputError(f"{name} is a {made.kind()}, not a {kind.kind()}.", hint)
    unused = {"within": options.within, "truth_file": options.truth_file}
    if settings := settings | given(unused):
        keywords = {"sets": "set_method", "weights": "class_weights"}
        named = one_of(option(keywords.get(setting, setting)) for setting in settings)
        problem = f"{name} is already calibrated, so it takes no " + named + "."
        raise InputError(problem, "To change that, give the hold-out instead.")
    finder = None if batch is None else Finder(batch, options, labelled=False)
    return Calibrated(cast(Made, made), saved_columns(made, finder), files)


def labelled_for(
    saved: FilePath | Saveable, tables: Tables, options: TableOptions
) -> tuple[Calibrated[Any], LabelledTable]:
    """Return a saved object, and labelled rows in the form that it takes."""
    if not is_saved(saved):
        writers = command("rule") + " or " + option("save")
        raise InputError("The first input must be a .json that " + writers + " wrote.")
    made, files = _load(saved, options)
    if made.kind() not in KINDS:
        raise InputError(f"A {made.kind()} makes no promise to check.")

    def find(finder: Finder, _: Sequence[Source]) -> ColumnRoles:
        saved, marks = saved_columns(made, None), finder.named["correct"]
        if marks or (saved.correct and not (finder.named["label"] or finder.options.joined)):
            return with_marks(saved_columns(made, finder), marks or saved.correct)
        label = finder.truth(saved.label)
        return replace(saved_columns(made, finder), label=label)

    table = read_labelled(tables, options, find, "new labels")
    return Calibrated(made, table.columns, files), table


def _load(saved: Any, options: TableOptions) -> tuple[Saveable, list[str]]:
    if isinstance(saved, Saveable):
        return saved, []
    with paths.local_copy(saved) as file:
        return load(file, model=options.model_name), [os.fspath(saved)]


def saved_columns(made: Any, finder: Finder | None) -> ColumnRoles:
    """Return the columns that an object was saved with, or else find them in a table."""
    saved: ColumnRoles | None = rebuilt(made.table_columns, ColumnRoles | None)
    if finder is None:
        return saved or ColumnRoles(())
    task, batch, options = KINDS[made.kind()][0], finder.source, finder.options
    classes = made.format.classes.values
    if saved and (columns := finder.renamed(replace(saved, label=None, correct=()))):
        if columns.is_matrix and "score" in options.named and classes:
            named = options.classes or named_classes(family_of(columns.scores, classes), classes)
            columns = replace(columns, classes=tuple(named))
    elif made.kind() in ("Flagger", "FlagRule") and made.format.width == 1:
        sought = made.holdout.positives
        search = FlagSearch(finder, None, sought.name if sought.is_class else None)
        columns = search.scores(finder.base(regression=sought.above is not None))
    elif task == "intervals":
        columns = finder.for_numbers()
    elif made.format.open_values:
        columns = finder.for_values("predicted" in made.format.inputs)
    else:
        matrix = task == "sets" or (made.format.width > 1 and "predicted" not in made.format.inputs)
        columns = finder.for_classes(classes, matrix=matrix)
        columns = replace(columns, whole=columns.whole if task == "sets" else 1.0)
    if made.format.open_values:
        return columns
    return in_order_of(Labels(classes), columns, batch.name) if classes else columns


def in_order_of(classes: Labels, columns: ColumnRoles, source: str) -> ColumnRoles:
    if not (columns.is_matrix or columns.is_positive_only):
        return columns
    codes = classes.codes(columns.classes or ()).tolist()
    if sorted(codes) != list(range(len(classes))):
        raise InputError(
            f"The saved classes are {some(classes.values)}, but {source} has scores for "
            f"{some(columns.classes or ())}.",
            message(
                "Name a column for each with {}, and if need be their classes with {}.",
                option("score"),
                option("classes"),
            ),
        )
    if columns.is_positive_only:
        return replace(columns, classes=classes.values, positive=codes[1])
    if len(columns.scores) == 1 or columns.shape.kind == "votes":
        if columns.shape.kind == "list" and codes != sorted(codes):
            raise InputError(
                f"The scores of {source} must be in the saved order, {some(classes.values)}."
            )
        return replace(columns, classes=classes.values)
    scores = tuple(name for _, name in sorted(zip(codes, columns.scores, strict=True)))
    return replace(columns, scores=scores, classes=classes.values)
