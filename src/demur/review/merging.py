"""One merge, whether its answers came back in sheets or were kept in a store."""

import os
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from demur.answers import is_cannot_tell
from demur.answers.votes import Answer, Votes
from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.levels import Level, exact_level
from demur.base.text import counted
from demur.base.wording import command, message, option
from demur.inputs.arrays import Integers, Mask
from demur.inputs.factorize import factorize
from demur.io import paths
from demur.io.reading import files_of
from demur.io.source import Source
from demur.io.writing import writer_type
from demur.pipeline.documents import document_ids
from demur.pipeline.safeguards import check_output, has_protocol
from demur.review.audit import Audit, FlagAudit, NewClasses, most_wrong, pooled
from demur.review.delivery import HoldOutRows, deliver, deliver_sample, refuse_loss
from demur.review.handout import check_sheet_path, pick_handout, write_sheet
from demur.review.merged import Merged
from demur.review.rows import OPINION, RULING, Handout, Picked
from demur.review.samples import AnswerMarks, Stratified
from demur.review.settling import Given, Settled, settle
from demur.review.sheet import SUGGESTION, Sheet, make_sheet, model_labels
from demur.review.tables import Run, Unlabelled, is_accepted
from demur.review.unsettled import Disagreement, sheet_again
from demur.review.values import Corrections, doubtful_words, settle_values

_EVERY_ROW = "Every sampled row needs a label: leaving out the hard ones would break the guarantee."
_REST_IS_DEPLETED = message(
    "The rest has lost more rows of the rare class than of the others, so decide it with {}.",
    option("by", "class"),
)


@dataclass(frozen=True)
class Merge:
    """How to merge, and what to write. `opinions` is the sheet for `second_opinions`.

    `columns` are those of the sheets, and `inputs` the files that the answers came from.
    """

    output: FilePath
    new_labels: Sequence[Hashable] = ()
    confidence: Level = 0.95
    rest: FilePath | None = None
    holdout: Sequence[Source] = ()
    second_opinions: bool = False
    conflicts: FilePath | None = None
    opinions: FilePath | None = None
    columns: Sequence[str] | None = None
    inputs: Sequence[FilePath] = ()

    def of_votes(
        self, table: Run | Unlabelled, handout: Handout, votes: Mapping[int, Votes]
    ) -> Merged:
        """Merge the answers to one handout, by the number of their row. Labels are text.

        Raises:
            InputError: As `merge_file` does, or if a row was not of that handout.
        """
        self.check(table)
        rows = pick_handout(table, handout)
        if strays := votes.keys() - set(rows.numbers.tolist()):
            problem = f"Row {min(strays) + 1:,} has an answer, but was not handed out."
            raise InputError(problem, "Use the size and the seed that the rows were drawn with.")
        answers = [
            answer._replace(row=row, label=None if answer.label is None else str(answer.label))
            for row, own in votes.items()
            for answer in (*(Answer(row, "", None, note) for note in own.notes), *own.answers)
        ]

        def row_place(row: int) -> str:
            return f"row {row + 1:,}"

        def place(at: int) -> str:
            return ", ".join(filter(None, [answers[at].reviewer, row_place(answers[at].row)]))

        return self.of(table, rows, Given(answers, {handout: rows.numbers}, place, row_place))

    def check(self, table: Run | Unlabelled) -> None:
        """Refuse now what would fail after a long pass, or destroy someone's work."""
        exact_level(self.confidence, "confidence")
        if isinstance(table, Run) and self.rest is not None:
            problem: str = message(
                "is for a sample that {} drew, and this is a review.", command("plan")
            )
            raise InputError.about("rest", problem)
        if isinstance(table, Unlabelled) and self.holdout:
            raise InputError.about("holdout", "is for a review, and this is a sample.")
        if self.second_opinions and not (table.judging or table.columns.columns):
            problem = (
                "are asked where an answer contradicts the model, and the batch is not scored."
            )
            raise InputError.about("second_opinions", problem)
        if has_protocol(self.holdout):
            self.check_protocol(self.holdout[0].name)
        taken = self._inputs(table)
        # The same command may be run again with the filled sheets, if it then has none to write.
        returned = set(map(paths.identity, self.inputs))
        for path in filter(None, (self.output, self.rest)):
            check_output(path, taken)
            writer_type(path)
            taken.append(path)
        for path in filter(None, (self.conflicts, self.opinions)):
            if paths.identity(path) not in returned:
                check_sheet_path(path, taken)
            taken.append(path)

    def check_protocol(self, holdout: str) -> None:
        """Refuse a review without second opinions, given that this hold-out had them."""
        if not self.second_opinions:
            problem = f"{holdout} was labelled with second opinions, so the promise is about those."
            raise InputError(problem, message("Add {}.", option("second_opinions", "FILE")))

    def _inputs(self, table: Run | Unlabelled) -> list[FilePath]:
        return [*table.files, *files_of(self.holdout), *self.inputs]

    def of(self, table: Run | Unlabelled, rows: Picked, given: Given) -> Merged:
        """Merge, after `check`. `rows` are those of `given`."""
        holdout = (
            HoldOutRows.read(self.holdout, table)
            if isinstance(table, Run) and self.holdout
            else None
        )
        classes = table.classes.extended(self.new_labels)
        said = table.judging.said(rows.values) if table.judging else None
        if table.judging:
            settled = settle_values(given, said, table.judging.within, self.second_opinions)
        else:
            if holdout:
                classes = classes.extended(holdout.labels.unique(maintain_order=True).to_list())
            doubting = model_labels(rows, table.columns, classes) if self.second_opinions else None
            settled = settle(given, classes, doubting)
        marks = None
        if isinstance(table, Unlabelled):
            _check_complete(settled)
            marks = _marks_of_strata(table, given)
        refuse_loss(self.output, settled, isinstance(table, Unlabelled), said)
        sheets = self._sheets(table, rows, settled)
        if isinstance(table, Run):
            merged = self._deliver_review(table, rows, settled, holdout)
        else:
            merged = self._deliver_sample(table, rows, settled, marks)
        for path, sheet in sheets.values():
            write_sheet(sheet, path)
        written = {purpose: path for purpose, (path, _) in sheets.items()}
        left = replace(
            Disagreement.of(settled), conflicts=written.get(RULING), opinions=written.get(OPINION)
        )
        if isinstance(table, Unlabelled) and (steps := list(left.unsettled())):
            problem = f"{self.output} is not written yet, as a hold-out needs every row settled."
            raise InputError(problem, message(" ".join(["{}"] * len(steps)), *steps))
        if said is not None:
            valueless = Corrections.of(settled).lacking(settled) if isinstance(table, Run) else None
            merged = replace(merged, valueless=valueless, warnings=doubtful_words(settled))
        return replace(merged, second_opinions=self.second_opinions, disagreement=left)

    def _deliver_review(
        self, run: Run, rows: Picked, settled: Settled, holdout: HoldOutRows | None
    ) -> Merged:
        audit = max(settled.given.handed, key=lambda one: (one.drawn, -one.seed), default=None)
        sample = AnswerMarks(run, audit) if audit and audit.drawn else None
        deliver(run, rows, settled, holdout, self.output, sample)
        merged = self._measured(run, rows, settled, holdout)
        if sample is None or paths.is_standard(self.output):
            return merged
        sample.write(self.output, merged.from_holdout, self.second_opinions)
        return replace(merged, is_holdout=sample.is_answered)

    def _deliver_sample(
        self, batch: Unlabelled, rows: Picked, settled: Settled, marks: pl.DataFrame | None
    ) -> Merged:
        """Write the hold-out and the rest, once every row is settled."""
        if (settled.codes >= 0).all():
            if self.rest is not None:
                refuse_loss(self.rest)
            outputs = self.output, self.rest
            deliver_sample(batch, rows, settled, self.second_opinions, *outputs, marks)
        return Merged(
            os.fspath(self.output),
            rows=len(rows.numbers),
            by_model=0,
            by_person=len(rows.numbers),
            unlabelled=0,
            rest=os.fspath(self.rest) if self.rest else None,
            warnings=[] if marks is None else [_REST_IS_DEPLETED],
        )

    def _sheets(
        self, table: Run | Unlabelled, rows: Picked, settled: Settled
    ) -> dict[str, tuple[str, Sheet]]:
        """Return the path and the sheet for each purpose that has rows."""
        asked = (RULING, self.conflicts, settled.tied), (OPINION, self.opinions, settled.doubted)
        wanted = {purpose: os.fspath(path) for purpose, path, own in asked if path and own.any()}
        if not wanted:
            return {}
        for path in wanted.values():
            check_sheet_path(path, self._inputs(table))
        # Among a few rows, a column that gives the model away could not be known.
        handout, classes = next(iter(settled.given.handed)), settled.classes
        whole = make_sheet(
            rows, handout, table.columns, classes, None, blind=True, judging=table.judging
        )
        whole = whole.showing(self.columns)
        return {key: (path, sheet_again(whole, rows, settled, key)) for key, path in wanted.items()}

    def _measured(
        self, run: Run, rows: Picked, settled: Settled, holdout: HoldOutRows | None
    ) -> Merged:
        codes, given, total = settled.codes, settled.given, run.sidecar.accepted
        confidence = float(exact_level(self.confidence, "confidence"))
        accepted = is_accepted(rows.values)
        checked = accepted & (codes >= 0)
        said = 0 if run.judging else settled.classes.encode(rows.values[SUGGESTION], SUGGESTION)
        drawn = {one: given.among(one) & accepted for one in given.handed if one.drawn}
        units = _Checked(drawn, checked, checked & (codes != said))
        by_model, by_person = total - int(checked.sum()), int((codes >= 0).sum())
        if run.unit == "document":
            by_model = int(run.documents["accepted"].sum()) - int(checked.sum())
            units = units.by_document(run, rows)
        # One wrong field settles a document for the audit, though others may still be wrong.
        seen, audits = units.whole | units.wrong, list[Audit]()
        for handout, own in units.drawn.items():
            if audit := pooled({handout: own}, seen, units.wrong, total, confidence):
                audits.append(replace(audit, seed=handout.seed, unit=run.unit))
        if audit := pooled(units.drawn, seen, units.wrong, total, confidence):
            audit = replace(audit, unit=run.unit)
        corrected = int((units.wrong & units.whole).sum())
        unchecked = total - int(units.whole.sum())
        held, new_classes = holdout.labels if holdout else None, None
        from_holdout = 0 if held is None else len(held)
        if not run.judging:
            new_classes = _new_classes(run, settled, accepted, held, rows.total, confidence)
        is_mixed = run.sidecar.second_opinions and not self.second_opinions
        is_void = is_mixed or (new_classes is not None and new_classes.is_shift)
        bound = None if is_void else run.sidecar.most_wrong
        return Merged(
            os.fspath(self.output),
            rows=rows.total + from_holdout,
            by_model=by_model,
            by_person=by_person,
            unlabelled=rows.total - by_model - by_person,
            audits=audits,
            alpha=run.sidecar.alpha,
            from_holdout=from_holdout,
            accepted=total,
            corrected=corrected,
            audit=audit,
            flag_audits=list(units.of_flags(run, np.equal(said, 1), confidence)),
            most_wrong=most_wrong(audit, total, corrected, unchecked) if audit else bound,
            new_classes=new_classes,
            documents=run.sidecar.rows if run.unit == "document" else None,
        )


class _Checked(NamedTuple):
    """Of the accepted rows or documents that came back: each audit's, those answered, the wrong."""

    drawn: Mapping[Handout, Mask]
    whole: Mask
    wrong: Mask

    def by_document(self, run: Run, rows: Picked) -> _Checked:
        """A document is answered only if all its fields are, those deleted from a sheet too."""
        document, ids = factorize(document_ids(rows.values, run.columns), "documents")
        sizes = run.documents["id"], run.documents["fields"]
        fields = pl.Series(ids, dtype=pl.String).replace_strict(*sizes).to_numpy()

        def count(chosen: Mask) -> Integers:
            return np.bincount(document[chosen], minlength=len(ids))

        drawn = {handout: count(own) > 0 for handout, own in self.drawn.items()}
        return _Checked(drawn, count(self.whole) == fields, count(self.wrong) > 0)

    def of_flags(self, run: Run, is_flagged: Mask, confidence: float) -> Iterator[FlagAudit]:
        """Keep flags apart, as the many cleared rows would hide their errors."""
        if (flagged := run.sidecar.flagged) is None:
            return
        for kind, rows, among, target in (
            ("flagged", flagged, is_flagged, run.sidecar.precision),
            ("cleared", run.sidecar.accepted - flagged, ~is_flagged, run.sidecar.recall),
        ):
            audit = pooled(self.drawn, self.whole, self.wrong, rows, confidence, among)
            if rows and audit:
                yield FlagAudit(kind, rows, audit, target)


def _new_classes(
    run: Run,
    settled: Settled,
    accepted: Mask,
    holdout: pl.Series | None,
    batch: int,
    confidence: float,
) -> NewClasses | None:
    values = settled.classes.values
    new = [
        code for code in range(len(run.classes), len(values)) if not is_cannot_tell(values[code])
    ]
    if not (is_new := np.isin(settled.codes, new)).any():
        return None
    labels = [str(values[code]) for code in np.unique(settled.codes[is_new])]
    found = NewClasses(labels, int(is_new.sum()), int((is_new & accepted).sum()))
    if holdout is None:
        return found
    held = np.isin(settled.classes.encode(holdout, holdout.name), new)
    return found.against(int(held.sum()), len(held), batch, confidence)


def _marks_of_strata(batch: Unlabelled, given: Given) -> pl.DataFrame | None:
    if all(handout.kind != "t" for handout in given.handed):
        return None
    if len(given.handed) > 1:
        problem = "A stratified sample cannot be merged with another sample."
        raise InputError(problem, "Merge one, and draw the next from the rest of the batch.")
    (handout,) = given.handed
    return Stratified.returned(batch, handout, given.numbers).columns(handout.run)


def _check_complete(settled: Settled) -> None:
    given = settled.given
    if (blank := (settled.codes < 0) & ~settled.tied & ~settled.doubted).any():
        count = counted(int(blank.sum()), "row has", "rows have")
        first = given.row_place(int(given.numbers[blank][0]))
        hint = _EVERY_ROW + " If nobody knows it, the answer is 'cannot tell'."
        raise InputError(f"{count} no label, the first in {first}.", hint)
    for handout, own in given.handed.items():
        if len(own) < handout.drawn:
            problem = f"Only {len(own):,} of a sample's {handout.drawn:,} rows came back."
            raise InputError(problem, _EVERY_ROW)
