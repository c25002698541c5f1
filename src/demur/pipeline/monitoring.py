"""A monitor that lives in a file, and counts each labelled table once."""

import hashlib
import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import polars as pl

from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.levels import Level
from demur.base.text import Paragraphs, Summarised, counted
from demur.base.wording import option
from demur.drift.monitor import Monitor
from demur.inputs.arrays import Array, round_to
from demur.inputs.copies import reused
from demur.io import paths
from demur.io.columns import contents
from demur.io.reading import Tables, files_of, open_tables
from demur.io.source import DecimalMark, Encoding, Needed, Source, walk
from demur.pipeline.calibrating import labelled_for
from demur.pipeline.holdout import LabelledTable
from demur.pipeline.marked_samples import random_rows
from demur.pipeline.options import ColumnNames, TableOptions, given
from demur.saving.saveable import Saveable, load

# A table may well begin with fewer rows of another by chance, if it has no ids and coarse scores.
TELLING_ROWS = 30


@dataclass(frozen=True, repr=False)
class MonitorResult(Summarised):
    """What a run of `monitor_file` came to.

    Attributes:
        monitor: The monitor after the run.
        new_rows: The rows that the run counted.
        repeated_rows: Those that it passed over, as counted before.
        state: The monitor's file.
        is_new: Whether the run started that file.
    """

    monitor: Monitor
    new_rows: int
    repeated_rows: int
    state: str
    is_new: bool

    @property
    def passed(self) -> bool:
        return not self.monitor.alarm

    def paragraphs(self) -> Paragraphs:
        done = f"Started {self.state} with" if self.is_new else f"Added to {self.state}:"
        done += f" {counted(self.new_rows, 'new row')}."
        if self.repeated_rows:
            done += f" Passed over {counted(self.repeated_rows, 'row')} that it had counted before."
        return [*self.monitor.paragraphs(), done]

    def to_dict(self) -> dict[str, object]:
        names = "new_rows", "repeated_rows", "state"
        return self.monitor.to_dict() | {name: getattr(self, name) for name in names}


def monitor_file(
    saved: FilePath | Saveable,
    labelled: Tables,
    *,
    state: FilePath,
    false_alarm: Level | None = None,
    seed: int | None = None,
    label: str | None = None,
    predicted: str | None = None,
    score: ColumnNames = None,
    classes: Sequence[Hashable] | None = None,
    positive: Hashable | None = None,
    logits: bool = False,
    segment: ColumnNames = None,
    extra: ColumnNames = None,
    lower: str | None = None,
    upper: str | None = None,
    scale: str | None = None,
    weight: str | None = None,
    confidence_words: Sequence[str] | None = None,
    document: str | None = None,
    correct: ColumnNames = None,
    truth_file: Tables | None = None,
    id: str | None = None,
    encoding: Encoding = "utf-8",
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    model_name: str | None = None,
) -> MonitorResult:
    """Add tables of new labels to a `Monitor` that is kept in a file.

    A table that was counted before is passed over, and of one that has grown only the new rows
    count. Each table's new rows are taken in random order, so it may be sorted in any way.

    Args:
        saved: A selector, rule or predictor, or the .json that it was saved in.
        labelled: The model's outputs on fresh random samples, with their truth, oldest first.
        state: The monitor's .json. The first run starts it, and later ones replace it whole.
        false_alarm, seed: As in `Monitor`. The first run fixes them.
        label: The column of the truth. Like the other columns, it is by default found by its usual
            name.
        predicted: The column of the model's labels.
        score: The columns of the classes' scores, as a list or a pattern such as "prob_*"; or that
            of the one confidence.
        classes: The label of each score column, in order.
        positive: Of two classes, the one whose probability the score is.
        logits: Whether the scores are logits or log-probabilities.
        segment: The column of segments, or several to cross. The guarantee then holds in each.
        extra: The columns of more numbers for a refinement to learn from.
        lower, upper: The columns of a low and a high quantile, in place of one prediction.
        scale: The column of each row's expected error.
        weight: The column of density ratios, for decisions that were calibrated with them.
        confidence_words: The words of a confidence, from the least sure, if they are unusual.
        document: The column of documents, each of which is accepted only as a whole.
        correct: In place of the truth, the column that says whether the model was right. Of
            several, all must say so.
        truth_file: A table that has the truth, to join to these rows.
        id: The column that both have, or "mine=theirs" where its names differ.
        encoding: That of text files not in UTF-8, such as "cp1252"; or of one, as "a.csv=cp1252".
        decimal: The decimal mark, where 1,234 could be either.
        sheet: The one to read, of a workbook with several.
        model_name: Save under this model's name, and refuse a file that was saved under another.

    Returns:
        The `monitor`, with `passed`, which is false once it has raised its alarm.

    Raises:
        InputError: If a table cannot be read or repeats rows of another, or the state is that of
            another hold-out. The state is then left as it was.

    Examples:
        >>> import demur, polars as pl
        >>> rows = pl.DataFrame({"id": range(99), "prob_a": 0.9, "prob_b": 0.1, "truth": "a"})
        >>> _ = demur.rule_file(rows, "rule.json", alpha=0.05)
        >>> week = rows.with_columns(pl.col("id") + 99)
        >>> [demur.monitor_file("rule.json", week, state="watch.json").new_rows for _ in "12"]
        [99, 0]
    """
    options = TableOptions.among(locals())
    if paths.extension(state) != ".json":
        raise InputError.about("state", f"needs a name that ends in .json, not {state}.")
    sources = open_tables(labelled, options.reading, "new labels")
    origin, table = labelled_for(saved, sources, options)
    paths.check_writable(state, [*origin.files, *files_of(sources)])
    settings = given({"false_alarm": false_alarm, "seed": seed})
    monitor = Monitor(origin.made, **settings)
    if not (is_new := not paths.is_file(state)):
        monitor = _resumed(state, monitor, [*settings])

    first, new_rows = 0, 0
    for source in map(random_rows, sources):
        digests = _digests(source)
        rows, known = len(digests) - 1, _counted_before(monitor, source.name, digests)
        if known < rows:
            _count(monitor, _part(table, source.name, first + known, rows - known))
            monitor.tables += ((source.name, rows, f"{digests[-1]:x}"),)
        first, new_rows = first + rows, new_rows + rows - known
    if new_rows:
        with paths.drafting(state) as draft:
            monitor.save(draft, model=model_name or origin.made.model_name)
    return MonitorResult(monitor, new_rows, first - new_rows, os.fspath(state), is_new)


def _resumed(state: FilePath, fresh: Monitor, named: Sequence[str]) -> Monitor:
    """Open a saved monitor, which must watch what `fresh` does, with the settings `named`."""
    with paths.local_copy(state) as file:
        monitor = load(file)
    hint = "To start a new monitor, give " + option("state") + " another name."
    if not isinstance(monitor, Monitor):
        raise InputError(f"{state} is a {monitor.kind()}, not a Monitor.", hint)
    if monitor.fingerprint != fresh.fingerprint:
        raise InputError(f"{state} watches another hold-out or model.", hint)
    for name in named:
        if (own := getattr(monitor, name)) != getattr(fresh, name):
            problem = f"{state} was started with " + option(name, own) + ", which cannot change."
            raise InputError(problem, "Leave it out.")
    return monitor


def _digests(source: Source) -> Array:
    """Return a digest of a table's first k rows, in any order, for each k from 0."""
    blocks = walk([source], Needed(labels=source.head.columns[:1]))
    texts = (contents(step.block.cells).cast(pl.Binary) for step in blocks if len(step.values))
    rows = chain.from_iterable(part.to_list() for part in texts)
    hashes = b"".join([hashlib.blake2b(row, digest_size=8).digest() for row in rows])
    return np.frombuffer(bytes(8) + hashes, "<u8").cumsum()


def _counted_before(monitor: Monitor, name: str, digests: Array) -> int:
    """Return the rows of the longest counted table that this one begins with."""
    matches = (
        rows
        for own, rows, digest in monitor.tables
        if digests[rows : rows + 1].tolist() == [int(digest, 16)]
        and (own == name or rows >= min(TELLING_ROWS, len(digests) - 1))
    )
    return max(matches, default=0)


def _part(table: LabelledTable, name: str, first: int, rows: int) -> LabelledTable:
    values = table.values.slice(first, rows)
    return replace(table, values=values, name=name, place=lambda row: table.place(first + row))


def _count(monitor: Monitor, table: LabelledTable) -> None:
    rows = table.call(monitor.observe)
    scores = round_to(rows.score[0], "float32")
    earlier = scores[:0] if monitor.table_scores is None else monitor.table_scores
    if met := reused(np.append(round_to(monitor.holdout_scores, "float32"), earlier), scores):
        raise InputError(
            f"{met:,} rows of {table.name} have just the scores of rows in the hold-out or in a "
            "table that was counted before.",
            "A row may count only once, even if its label was corrected. Give only the new rows.",
        )
    # In a table that is sorted by score or by label, errors come together as if by a change.
    order = np.random.default_rng([monitor.seed, monitor.rows]).permutation(len(scores))
    monitor.take(rows.in_order(order))
    monitor.table_scores = np.append(earlier, scores)
