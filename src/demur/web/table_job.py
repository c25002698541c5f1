"""The review of a run's decisions, or a sample of a batch, with its answers in a file beside it."""

import hashlib
import secrets
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from demur.answers import EMPTY
from demur.answers.store import AnswerStore
from demur.answers.verdicts import RIGHT, on_value, quoted
from demur.answers.votes import Answer, Label, Votes
from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.text import Paragraphs, Summarised, counted, share
from demur.base.wording import command, message, option
from demur.inputs.arrays import Floats, Integers
from demur.inputs.labels import Labels
from demur.io.reading import open_tables
from demur.labelling.ledger import SETUP, with_answers
from demur.labelling.limits import LIKELY_CLASSES
from demur.pipeline.options import TableOptions
from demur.review.handout import Chosen, review_sheet, sample_sheet
from demur.review.merged import Merged
from demur.review.merging import Merge
from demur.review.returned import Returned, Returns
from demur.review.sheet import SUGGESTION, label_texts, model_labels
from demur.review.tables import Run, Unlabelled, holds_decisions
from demur.review.unsettled import Disagreement
from demur.web.job import REPORT, REST, SECRET, Deliverable, ServedJob, Status, table_downloads
lazy from demur.report import page

TABLE = "table"
LARGEST_USUAL_AUDIT, ROWS_FOR_ONE_AUDITED = 300, 10
# Once there is an answer, a change in these would be chosen with an eye on the outcome.
_FIXED = {"audit": None, "sample": None, "seed": 0, "second_opinions": False}


class _Begun(msgspec.Struct):
    """The table that a store's answers are to, and the options that chose its rows."""

    fingerprint: str
    options: dict[str, Any]


@dataclass(frozen=True)
class _Rows:
    table: Run | Unlabelled
    chosen: Chosen
    options: dict[str, Any]

    @classmethod
    def read(cls, path: str, options: dict[str, Any]) -> _Rows:
        reading, columns, seed = (
            TableOptions.among(options),
            options.get("columns"),
            options["seed"],
        )
        sources = open_tables(path, reading.reading)
        if holds_decisions(sources) and options["sample"] is None:
            run = Run(path, options.get("decimal"))
            usual = min(LARGEST_USUAL_AUDIT, run.sidecar.accepted // ROWS_FOR_ONE_AUDITED)
            audit = usual if options["audit"] is None else options["audit"]
            chosen = review_sheet(run, audit, columns, seed, blind=True)
            # A review must follow the protocol that its hold-out was labelled by.
            doubts = options["second_opinions"] or run.sidecar.second_opinions
            return cls(run, chosen, options | {"audit": audit, "second_opinions": doubts})
        if options["sample"] is None:
            hint = "For a hold-out, label a random sample of it with {}. For all its labels, "
            raise InputError(
                f"{path} holds neither a campaign nor decisions.",
                message(hint + "begin with {}.", option("sample", 300), command("campaign_start")),
            )
        if options["audit"] is not None:
            raise InputError.about("audit", "is for decisions, and this is a sample.")
        batch = Unlabelled.read(sources, reading, reading.classes or ())
        batch = replace(batch, classes=batch.classes.extended(reading.classes or ()))
        return cls(batch, sample_sheet(batch, options["sample"], columns, seed), options)

    def like(self, sheet: Returned, path: str) -> _Rows:
        """Refuse a sheet of other rows, and show no column that it left out."""
        if not {str(each.key) for each in sheet.answers} <= set(self.chosen.sheet.keys):
            raise InputError(f"{sheet.name} was not made from {path} as it is now.")
        columns = self.options.get("columns") or Returns([sheet]).shown(self.chosen.rows)
        return self.read(path, self.options | {"columns": columns})

    @property
    def fingerprint(self) -> str:
        """Each key stands for the table, the draw and its row's cells."""
        return hashlib.sha256("".join(self.chosen.sheet.keys).encode()).hexdigest()


class TableJob(ServedJob):
    """Opened again, it has the options that it was begun with, unless others are `given`.

    Its rows and columns must be `like` those of a sheet, if there is one. `merging` are keywords
    of `Merge`, for the export.
    """

    def __init__(
        self,
        path: str,
        answers: Path,
        given: dict[str, Any],
        like: Returned | None = None,
        **merging: Any,
    ) -> None:
        self._path, self._merging = path, merging
        self._rows, store = _resumed(path, answers, given, like)
        table, (_, sheet, picked) = self._rows.table, self._rows.chosen
        super().__init__(Path(path).name, store, Path(path).parent, sheet.classes)
        self._cells, self._order = sheet.own, np.array(sheet.rows, np.int64)
        self._places = {row: at for at, row in enumerate(self._order.tolist())}
        self._is_open = np.ones(len(self._order), bool)
        self._is_sample = isinstance(table, Unlabelled)
        self.second_opinions = self._rows.options["second_opinions"]

        in_sheet = np.searchsorted(picked.numbers, self._order)
        self._said = np.full(len(in_sheet), -1)
        self._scores: Floats | None = None
        self._values: pl.Series | None = None
        self.open_values = table.judging is not None
        if table.judging is None:
            self._offer_classes(in_sheet)
        elif (said := table.judging.said(picked.values)) is not None:
            self._values = said[in_sheet]
        self.waiting, self.is_done = self._order, not len(self._order)
        self.read_on()

    def _offer_classes(self, in_sheet: Integers) -> None:
        table, picked = self._rows.table, self._rows.chosen.rows
        if table.columns.scores or table.columns.predicted:
            self._said = model_labels(picked, table.columns, table.classes)[in_sheet]
        scores = table.columns.matrix(picked.values) if table.columns.scores else None
        self._scores = scores[in_sheet] if scores is not None and scores.shape[1] > 1 else None
        codes = table.classes.codes(table.columns.classes or ())
        self._scored = [self.listed[code] for code in codes]

    def model_value(self, row: int) -> str | None:
        if self._values is None:
            return None
        return str(self._rows.chosen.sheet.hints[SUGGESTION][self._places[row]] or "")

    def counted(self, row: int, votes: Votes) -> Votes:
        if (judging := self._rows.table.judging) is None:
            return votes
        said = None if self._values is None else [self._values[self._places[row]]]
        return on_value(votes, said, judging.within)

    def spoken(self, row: int, label: Label | None) -> str:
        if label == RIGHT and (value := self.model_value(row)) is not None:
            return value if value.strip() else EMPTY
        return self.text(label)

    def cells(self, rows: Sequence[int]) -> pl.DataFrame:
        return self._cells[np.array([self._places[row] for row in rows], np.int64)]

    def first_rows(self, count: int) -> Sequence[int]:
        return list(self._order[:count].tolist())

    def read_on(self) -> None:
        if changed := self.tally.read_on():
            for row in changed:
                self._is_open[self._places[row]] = not self._is_settled(row, self.tally.votes[row])
            self.waiting = self._order[self._is_open]
            self.is_done = not len(self.waiting)

    def _is_settled(self, row: int, votes: Votes) -> bool:
        return votes.settled(self.model_label(row) if self.second_opinions else None) is not None

    def record(self, answer: Answer, *, blind: bool, receipt: str) -> None:
        if self._values is not None and answer.label is not None:
            answer = answer._replace(label=quoted(str(answer.label)))  # the page sends only values
        elif not self.open_values and answer.label is not None and answer.label not in self._known:
            known = Labels([*self.listed, *self.added])
            (code,), classes = with_answers(known, len(self.listed), [answer.label], typed=True)
            answer = answer._replace(label=None if code is None else label_texts(classes)[code])
        # No certificate rests on when a review stops, so anyone may withdraw an answer.
        self.store.record([answer], blind=True, receipt=receipt)

    def likely(self, row: int) -> list[str]:
        if self._scores is None:
            return []
        scores = np.nan_to_num(self._scores[self._places[row]], nan=-np.inf)
        # Were ties broken alike in every row, the model's label would be the odd one out.
        order = np.lexsort((np.random.default_rng(row).random(len(scores)), -scores))
        return [self._scored[at] for at in order[:LIKELY_CLASSES]]

    def model_label(self, row: int) -> Label | None:
        if self.open_values:
            return RIGHT
        code = self._said[self._places[row]]
        return self.listed[code] if code >= 0 else None

    def status(self) -> Status:
        rows, left, table = len(self._order), len(self.waiting), self._rows.table
        drawn = self._rows.chosen.handout.drawn
        facts = [(f"{rows - left:,}", f"labelled, {share(rows - left, rows)}")]
        facts.append((f"{left:,}", "labels still needed"))
        if isinstance(table, Run):
            detail = "Reviewers label the rows that the model abstained on"
            detail += ", shuffled with a random audit of those that it accepted." if drawn else "."
            facts.append(
                (
                    f"{table.sidecar.rows - table.sidecar.accepted:,}",
                    f"abstained, of {counted(table.sidecar.rows, table.unit)}",
                )
            )
            facts.append((f"{drawn:,}", f"audited, of {table.sidecar.accepted:,} accepted"))
            files = [*table_downloads("labels"), (REPORT, "Report")]
            early = "Until the review is done, a download leaves the waiting rows without a label."
        else:
            detail = "Reviewers label a random sample of the batch, to be its hold-out."
            facts += [(f"{rows:,}", "in the sample"), (f"{table.rows:,}", "in the batch")]
            files = [*table_downloads("holdout"), (REST, "The batch’s other rows")]
            files = files if self.is_done else []
            early = "The hold-out can be downloaded once every row has a label, the hard ones too."
        headline = f"{counted(left, 'row')} to go" if left else "Every row is labelled"
        filled = 1 - left / max(1, rows)
        return Status(self.is_done, headline, detail, filled, facts, files, early, self.unsettled())

    def export(
        self, output: FilePath, report: FilePath | None = None, rest: FilePath | None = None
    ) -> Summarised:
        if report is not None:
            page.check_report_path(report, [output])
        merged = self._merged(output, rest)
        if report is not None:
            page.write_report(replace(merged, output=Path(output).name), report)
        return _Written(merged, report)

    def outcome(self) -> Deliverable:
        with tempfile.TemporaryDirectory() as folder:
            merged = replace(self._merged(Path(folder, "labels.parquet"), None), output="the file")
        if self._is_sample:
            text = f"The hold-out of {counted(merged.rows, 'labelled row')} is ready. Decide only "
            return Deliverable([text + "the batch’s other rows with it.", *merged.details()])
        alarms, parts = list(merged.alarms()), merged.paragraphs()[:-1]  # the last names the file
        return Deliverable([each for each in parts if each not in alarms], alarms)

    def _merged(self, output: FilePath, rest: FilePath | None) -> Merged:
        rows = _Rows.read(self._path, self._rows.options)
        if rows.fingerprint != self._rows.fingerprint:
            problem = f"{self._path} has changed since its rows were handed out."
            raise InputError(problem, "Put it back as it was. The answers are kept.")
        votes = AnswerStore(self.store.path).votes()
        left = len(self._order) - sum(
            self._is_settled(row, self.counted(row, own)) for row, own in votes.items()
        )
        if self._is_sample and left:
            raise InputError(
                f"{counted(left, 'sampled row has', 'sampled rows have')} no label.",
                "Finish it on the page: leaving out the hard ones would break the guarantee.",
            )
        given = {str(each.label) for own in votes.values() for each in own.answers}
        merge = Merge(
            output,
            [] if self.open_values else sorted(given - self._known),
            rest=rest,
            second_opinions=self.second_opinions,
            inputs=[self.store.path],
            **self._merging,
        )
        merged = merge.of_votes(rows.table, rows.chosen.handout, votes)
        return replace(merged, disagreement=_OnThePage(**vars(merged.disagreement)))


@dataclass(frozen=True, repr=False)
class _Written(Summarised):
    merged: Merged
    report: FilePath | None

    def paragraphs(self) -> Paragraphs:
        return self.merged.paragraphs() + ([f"Wrote {self.report}"] if self.report else [])


class _OnThePage(Disagreement):
    def unsettled(self) -> Sequence[str]:
        rows = counted(self.ties + self.doubted, "row waits", "rows wait")
        text = f"{rows} on the page for another reviewer, or for the lead's ruling."
        return [text] if self.ties + self.doubted else []


def _resumed(
    path: str, answers: Path, given: dict[str, Any], like: Returned | None
) -> tuple[_Rows, AnswerStore]:
    """Choose the rows, and open the store that is tied to them. A refusal leaves no new file."""
    store = AnswerStore(answers) if answers.exists() else None
    anew = message("To begin anew, name another file with {}.", option("answers", "FILE"))
    if store and store.setting(SETUP):
        raise InputError(f"{answers} holds a campaign, not the answers to {path}.", anew)
    stored = store and store.setting(TABLE)
    begun = msgspec.json.decode(stored, type=_Begun) if stored else _Begun("", _FIXED)
    is_fixed = store is not None and bool(store.answered())
    for name in _FIXED if is_fixed else ():
        if name in given and given[name] != (before := begun.options[name]):
            was = "with " + option(name, before) if before or name == "seed" else None
            problem = f"The answers in {answers} were begun " + (was or "without " + option(name))
            raise InputError(problem + ".", "Leave the option out to go on. " + anew)
    rows = _Rows.read(path, begun.options | given)
    if like is not None:
        rows = rows.like(like, path)
    if is_fixed and rows.fingerprint != begun.fingerprint:
        raise InputError(
            f"The answers in {answers} are to another table: {path} has changed since.",
            "To go on with them, put it back as it was. " + anew,
        )
    roles = rows.table.columns
    if rows.options["second_opinions"] and not (roles.scores or roles.predicted):
        raise InputError.about("second_opinions", f"needs a model's labels, and {path} has none.")
    store = store or AnswerStore(answers)
    if rows.fingerprint != begun.fingerprint:  # so that no open page answers an earlier row
        store.keep(SECRET, secrets.token_bytes(32), replacing=True)
    store.keep(TABLE, msgspec.json.encode(_Begun(rows.fingerprint, rows.options)), replacing=True)
    return rows, store
