"""What a reviewer is given, whether as a workbook or as Label Studio's tasks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from demur.answers import ANSWER, CANNOT_TELL, EMPTY, KEY, NOTE, PREFIX, is_cannot_tell
from demur.answers.verdicts import RIGHT, WRONG
from demur.base.errors import InputError
from demur.base.text import some
from demur.base.wording import option
from demur.inputs.arrays import Codes, Floats
from demur.inputs.factorize import factorize
from demur.inputs.labels import MISSING, Labels
from demur.io.columns import as_text
from demur.io.header import match_names, plain_name
from demur.pipeline.documents import document_ids
from demur.pipeline.finding.names import AFFIXES, CONFIDENCE, LOGITS, PREDICTED, has_word
from demur.pipeline.roles import ColumnRoles
from demur.review.rows import Handout, Judging, Key, Picked, literal

ACCEPTED, SUGGESTION, SET = (PREFIX + name for name in ("accepted", "suggestion", "set"))
LIKELIEST, CANDIDATES = PREFIX + "likeliest", PREFIX + "candidates"
WHO_SAID_WHAT, NOT_FOR = PREFIX + "answers", PREFIX + "not_for"
REVIEWER = "reviewer"
MOST_LIKELIEST = 3
MOST_ROWS = 1_000_000
FEWEST_REPEATS = 5  # with fewer, a column may follow the model's labels by chance


@dataclass(frozen=True)
class Sheet:
    """Rows of text to label. `hints` holds the model's opinion, and has no column if blind.

    `hidden` names the user's columns that were left out because they show that opinion. With
    `verdicts` there are no classes: reviewers judge the model's value, which even then is a hint.
    """

    keys: list[str]
    own: pl.DataFrame
    hints: pl.DataFrame
    classes: list[str]
    hidden: list[str]
    verdicts: bool = False

    @property
    def choices(self) -> list[str]:
        if self.verdicts:
            return [RIGHT, WRONG, *[EMPTY] * (SUGGESTION in self.hints), CANNOT_TELL]
        return self.classes + ([] if any(map(is_cannot_tell, self.classes)) else [CANNOT_TELL])

    @property
    def invites_new_classes(self) -> bool:
        first = Key.parse(self.keys[0]) if self.keys else None
        return not self.classes or (first is not None and first.handout.kind == "c")

    @property
    def rows(self) -> list[int]:
        """The number of each row in its table."""
        return [key.row for key in map(Key.parse, self.keys) if key]

    def showing(self, names: Sequence[str] | None) -> Sheet:
        """Keep just these of the table's columns, if it has any of them."""
        kept = match_names(list(headers(names or ()).values()), self.own.columns).values()
        return replace(self, own=self.own.select(pl.selectors.by_name(kept))) if kept else self

    def cells(self) -> pl.DataFrame:
        """Return the table that a reviewer fills in."""
        blank = pl.repeat(None, len(self.keys), dtype=pl.String, eager=True)
        keys = pl.Series(KEY, self.keys, pl.String)
        shown = [*self.hints, *self.own] if self.verdicts else [*self.own, *self.hints]
        return pl.DataFrame([blank.alias(ANSWER), *shown, blank.alias(NOTE), keys])


def label_texts(classes: Labels) -> list[str]:
    """Return the classes as the tables spell them."""
    return pl.Series(classes.values, strict=False).cast(pl.String).to_list()


def headers(names: Sequence[str]) -> dict[str, str]:
    """Return each column's header in a sheet, where none may be blank or one of demur's."""
    # With the last, a batch that came out of Label Studio would pass for its export of answers.
    ours = match_names([KEY, ANSWER, NOTE, REVIEWER, "annotation_id"], names).values()
    named = {name: name if name.strip() else "(unnamed)" for name in names}
    return named | {name: f"{name} (in the batch)" for name in ours}


def check_sheet_rows(rows: int) -> None:
    if rows > MOST_ROWS:
        raise InputError(
            f"{rows:,} rows would go to reviewers, and the limit is {MOST_ROWS:,}.",
            "Raise alpha, or decide and review the batch in parts.",
        )


def make_sheet(
    rows: Picked,
    handout: Handout,
    columns: ColumnRoles,
    classes: Labels,
    shown: Sequence[str] | None,
    *,
    blind: bool,
    judging: Judging | None = None,
) -> Sheet:
    """Lay out some rows. If `blind`, shuffle them, and leave out all that the model said.

    An open value stays, as it is what reviewers judge. A document's fields stay together.
    """
    cells = rows.cells
    names = [name for name in cells.columns if not name.casefold().startswith(PREFIX)]
    scores = match_names([*columns.scores, *columns.shape.holders], names).values()
    hidden = _telling(rows, columns, classes, names, judging is not None) if blind else []
    twice = (
        match_names([columns.predicted], names).values() if judging and columns.predicted else ()
    )
    if shown is None:
        shown = [name for name in names if name not in {*scores, *hidden, *twice}]
    else:
        shown = _chosen(shown, names, [*scores, *hidden] if blind else [])
    own = as_text(cells.select(pl.selectors.by_name(shown))) if shown else pl.DataFrame()
    if not own.width:
        raise InputError(
            "The rows have no column but the model's, so a reviewer could not tell what to label.",
            "Keep an id, or the text itself, in the batch.",
        )
    own = own.rename(headers(own.columns))
    keys = list(
        map(str, map(partial(Key.of, handout), rows.numbers.tolist(), rows.contents, strict=False))
    )
    order, hints = np.arange(len(keys)), pl.DataFrame()
    if blind:
        order = np.random.default_rng([handout.seed, 1]).permutation(len(keys))
    if "documents" in columns.inputs:
        # By a field chosen blind to the document's size, or large ones would come first.
        document = factorize(document_ids(rows.values, columns), "documents")[0]
        order = np.argsort(order[np.unique(document, return_index=True)[1]][document], stable=True)
    if judging is None and not blind:
        hints = _hints(rows, columns)[order]
    elif judging is not None and (said := judging.said(rows.values)) is not None:
        hints = as_text(said.to_frame(SUGGESTION))[order]
    texts, hidden = [] if judging else label_texts(classes), [n for n in hidden if n not in scores]
    return Sheet([keys[row] for row in order], own[order], hints, texts, hidden, bool(judging))


def model_labels(rows: Picked, columns: ColumnRoles, classes: Labels) -> Codes:
    """Return the label that a second opinion is asked against, or a negative number for none.

    It is the model's own, before any refinement, so that a hold-out and a review have the same.
    """
    if columns.predicted:
        own = match_names([columns.predicted], rows.cells.columns)[columns.predicted]
        return classes.encode(rows.cells[own], own)
    return top_labels(rows.values, columns, classes)


def top_labels(values: pl.DataFrame, columns: ColumnRoles, classes: Labels) -> Codes:
    """Return the model's own label for each row of the columns that were read."""
    if columns.predicted:
        return classes.encode(values[columns.predicted], columns.predicted)
    if columns.shape.kind == "ranking":  # the run's cut-offs alone make that a label
        return classes.encode(values[SUGGESTION], SUGGESTION)
    return _likeliest(columns.matrix(values), columns, classes)


def _likeliest(scores: Floats, columns: ColumnRoles, classes: Labels) -> Codes:
    top = classes.codes(columns.classes or ())[scores.argmax(axis=1)]
    return np.where(np.isnan(scores).any(axis=1), MISSING, top)


def _chosen(wanted: Sequence[str], names: list[str], barred: list[str]) -> list[str]:
    found = match_names(wanted, names)
    if lacking := [name for name in wanted if name not in found]:
        hint = f"The columns are {some(names, 12)}."
        raise InputError(f"There is no column {some(lacking)}.", hint)
    if telling := [name for name in found.values() if name in barred]:
        raise InputError(
            f"The column {some(telling)} holds the model's output, which would sway the reviewer.",
            "Leave it out of " + option("columns") + ".",
        )
    return list(dict.fromkeys(found[name] for name in wanted))


def _telling(
    rows: Picked, columns: ColumnRoles, classes: Labels, names: list[str], is_open: bool
) -> list[str]:
    """Return the columns that give the model's answer away, also those that the run did not use."""
    if is_open:  # only how sure it was
        sure = match_names(columns.extra, names).values()
        return [n for n in names if n in sure or re.fullmatch(CONFIDENCE[0], plain_name(n))]
    used = [name for name in (columns.predicted, *columns.inputs.get("extra", ())) if name]
    telling = set(match_names(used, names).values())
    usual = f"{PREDICTED[0]}|{CONFIDENCE[0]}|(pred|predicted|top1?)(id|idx|index|label|class)"
    telling |= {name for name in names if re.fullmatch(usual, plain_name(name))}
    for affix in AFFIXES:  # such as logit_cat, beside the prob_cat that was used
        parts = (affix.fullmatch(name) for name in names)
        telling |= {part[0] for part in parts if part and classes.code(part[2]) >= 0}
    labelling = [name for name in (SUGGESTION, columns.predicted) if name in rows.values.columns]
    answers = [classes.encode(rows.values[name], name) for name in filter(None, labelling)]
    if columns.scores and (matrix := columns.matrix(rows.values)).shape[1] > 1:
        answers.append(_likeliest(matrix, columns, classes))
    for column in rows.cells.select(pl.selectors.by_name(names)) if names else ():
        if not column.dtype.is_nested() and 1 < column.n_unique() <= len(classes) + 1:
            codes = classes.encode(literal(column), column.name)
            if any(((codes == s) | (s < 0)).all() or _recodes(column, s) for s in answers):
                telling.add(column.name)
        if has_word(column.name, LOGITS) or _lists_fractions(column):
            telling.add(column.name)
    return [name for name in names if name in telling]


def _lists_fractions(column: pl.Series) -> bool:
    first = as_text(column.alias("cell").drop_nulls().head(1).to_frame()).to_series()
    return first.str.contains(r'^\[[\[\s"]*-?\d+\.\d').any()


def _recodes(column: pl.Series, said: Codes) -> bool:
    """Tell whether a column is the model's labels under other names, such as their numbers."""
    pairs = pl.DataFrame({"own": column, "said": said}).filter(said >= 0)
    kinds = pairs.n_unique()
    one_to_one = all(side.n_unique() == kinds for side in pairs)
    return one_to_one and 1 < kinds <= len(pairs) - FEWEST_REPEATS


def _hints(rows: Picked, columns: ColumnRoles) -> pl.DataFrame:
    hints = as_text(rows.cells.select(SUGGESTION))
    if SET in rows.cells:
        sets = rows.cells[SET]
        sets = sets.str.json_decode(pl.List(pl.String)) if sets.dtype == pl.String else sets
        hints = hints.hstack([sets.cast(pl.List(pl.String)).list.join("\n").alias(CANDIDATES)])
    scores = columns.matrix(rows.values)
    names: Any
    if scores.shape[1] == 1 and not columns.predicted:  # a score that rows were flagged by
        names = [columns.scores] * len(scores)
    elif scores.shape[1] == 1:
        names = [[name] for name in rows.values[columns.predicted or ""].cast(pl.String)]
    else:
        top = np.argsort(-scores, axis=1, kind="stable")[:, :MOST_LIKELIEST]
        names = np.array(label_texts(Labels(columns.classes or ())), object)[top]
        scores = np.take_along_axis(scores, top, axis=1)
    likeliest = [
        "\n".join(
            f"{name} ({score:.2f})" for name, score in zip(*row, strict=True) if score == score
        )
        for row in zip(names, scores.tolist(), strict=True)
    ]
    return hints.hstack([pl.Series(LIKELIEST, likeliest, pl.String)])
