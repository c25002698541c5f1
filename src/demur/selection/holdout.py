"""The adapter from a model's outputs to the units that PSP ranks: rows, or whole documents."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from demur.base.errors import InputError
from demur.base.text import some
from demur.base.wording import message, option
from demur.inputs.arrays import (
    Array,
    ArrayLike,
    Codes,
    Floats,
    Integers,
    Mask,
    Precision,
    is_a,
    round_to,
)
from demur.inputs.copies import refuse_copies
from demur.inputs.labels import UNKNOWN, Labels
from demur.inputs.outputs import BROKEN_TIES, ModelOutputs, OutputFormat
from demur.inputs.strata import By, Groups, Strata, StratumName
from demur.protocol.counts import Counts
from demur.selection.calibration_set import CalibrationSet
from demur.selection.documents import Documents
from demur.selection.judging import ANY_VALUE, truth_of
from demur.selection.psp import Buckets
from demur.selection.scoring import Scored, score_rows, uses_log_odds
from demur.selection.weighting import Weighting, Weights, chances_under_a_cap, weights_and_bound
from demur.shift.check import ShiftCheck
from demur.shift.harm import LabelledRows, Signals
lazy from demur.selection.refinement.refinement import Refinement
lazy from demur.sets.scorer import SetScorer
lazy from demur.sets.scores import Method, score_for

#: Where the hold-out's scores lie from 0 to 1, one above this is on another scale.
OFF_SCALE = 2
_BY_ROW = "predicted", "truth", "segment", "score", "float32_score", "raw_score", "set_scores"


@dataclass(frozen=True)
class Predictions:
    """Each row's prediction, as a code into `labels` or as an open value, and its document."""

    codes: Codes
    labels: Labels
    values: ArrayLike | None
    document: Codes | None

    @property
    def nbytes(self) -> int:
        texts = self.values.estimated_size() if is_a(self.values, "polars", "Series") else 0  # type: ignore[union-attr]
        return int(texts) + (4 if self.document is None else 16) * len(self.codes)

    def per_row(self, of_units: Array) -> Array:
        """Give each field what its document has."""
        return of_units if self.document is None else of_units[self.document]


@dataclass(frozen=True)
class Placed:
    """A batch's rows, with the stratum of each.

    `unseen` counts those in strata that the hold-out lacks. `withheld` are the positions of those
    that have a stratum, but a label that may not be accepted. With `documents`, all of that is
    said of them, and the batch's own rows are `fields`. Of those set aside, some may be
    `outweighed`: heavier than the hold-out can speak for.
    """

    rows: Scored
    stratum: Codes
    unseen: Counter[StratumName]
    withheld: Integers
    documents: Documents | None = None
    fields: Scored | None = None
    outweighed: int = 0

    @property
    def predictions(self) -> Predictions:
        rows, documents = self.fields or self.rows, self.documents
        document = None if documents is None else documents.of_row
        return Predictions(rows.predicted, rows.labels, rows.values, document)

    @property
    def nbytes(self) -> int:
        return (24 if self.rows.raw else 12) * len(self.stratum) + self.predictions.nbytes

    def wrong(self, outputs: ModelOutputs, y: ArrayLike | None, correct: ArrayLike | None) -> Mask:
        """Judge these rows, or documents, by their truth or their marks."""
        rows = self.fields or self.rows
        wrong = np.asarray(truth_of(outputs, rows, y, correct) != rows.predicted)
        return wrong if self.documents is None else self.documents.any(wrong)


@dataclass(frozen=True)
class HoldOut:
    """The calibration rows, less the `set_aside` that have no score or no known predicted class.

    Where documents are the unit, each is one row here.

    Attributes:
        float32_score: Log-odds cannot be narrowed after the fact, so those of float64 logits are
            kept a second time, worked out from the narrowed logits.
        refinement: The rows that it learnt from are left out. `predicted` and `score` are then the
            refined ones, and `raw_score` is the model's own.
        set_scorer: For the abstained rows' sets. `set_scores` are those of the true labels.
        weighting: With weights, only the rows that count are kept: a sample like the batch.
    """

    format: OutputFormat
    strata: Strata
    seed: int
    set_aside: int
    predicted: Codes
    truth: Codes
    segment: Codes
    score: Floats
    float32_score: Floats | None = None
    raw_score: Floats | None = None
    # In quotes and after None, or making the dataclass would import them.
    refinement: "None | Refinement" = None  # noqa: UP037, RUF036
    set_scorer: "None | SetScorer" = None  # noqa: UP037, RUF036
    set_scores: Floats | None = None
    sampled_by_group: bool = False
    weighting: Weighting | None = None

    @classmethod
    def of(
        cls,
        outputs: ModelOutputs,
        y: ArrayLike | None,
        correct: ArrayLike | None,
        by: By,
        refine: bool,
        sets: Method | None,
        seed: int,
        weights: Weights | None = None,
        max_weight: float | None = None,
    ) -> HoldOut:
        form, plain = outputs.format, score_rows(outputs)
        truth, documents = truth_of(outputs, plain, y, correct), Documents.of(outputs)
        groups = Groups.from_by(by, form.classes, keep_rest=form.open_classes)
        strata, segment = Strata.of(groups, outputs.inputs.get("segments"), len(outputs))
        if sets is not None and (form.marked or documents is not None):
            raise InputError.about(
                "sets", "needs each row's true class, and no marks or documents."
            )
        if documents is not None:
            if refine:
                problem = (
                    "learns from single rows, so it cannot go with " + option("documents") + "."
                )
                raise InputError.about("refine", problem)
            truth = np.where(documents.any(truth != plain.predicted), UNKNOWN, 0).astype(np.int32)
            plain, segment = _as_units(plain, documents), documents.shared(segment)
        refuse_copies(np.sort(plain.score))
        weighed = None if weights is None else _weigh(outputs, truth, weights, max_weight, seed)
        refinement, unseen = None, np.ones(len(truth), bool)
        if refine:
            refinement, unseen = Refinement.learn(outputs, strata, truth, segment, seed)
        elif "extra" in form.inputs:
            hint = "Make one with " + option("refine", True) + "."
            raise InputError(
                message("{} is for a refinement to learn from.", option("extra")), hint
            )
        rows = refinement.score(outputs, segment) if refinement else plain
        if not (kept := unseen & ~np.isnan(rows.score)).any():
            if form.open_values or documents is not None:
                raise InputError(f"No hold-out {form.unit} is complete, with its score and value.")
            raise InputError(
                "No hold-out row has both a score and a predicted label that is one of the "
                f"classes {some(form.classes.values)}."
            )
        columns = rows.predicted[kept], truth[kept], segment[kept], rows.score[kept]
        set_aside = int(unseen.sum() - kept.sum())
        made = cls(form, strata, seed, set_aside, *columns, refinement=refinement)
        if rows.raw is not None:
            made = replace(made, raw_score=rows.raw.score[kept])
        if uses_log_odds(form) and rows.precision == "float64":
            narrowed = _as_units(score_rows(outputs, "float32"), documents).score
            narrowed = np.where(np.isnan(narrowed), rows.score, narrowed)
            made = replace(made, float32_score=narrowed[kept])
        if sets is not None:
            if form.width == 1:
                raise InputError(
                    "Sets need a probability for every class, not one confidence a row."
                )
            scorer = SetScorer.of(score_for(sets, "sets").over(form.classes), allow_empty=True)
            scores = scorer.of_truth(outputs, truth, strict=False)[kept]
            made = replace(made, set_scorer=scorer, set_scores=scores)
        if weighed is None:
            return made
        chances, weighting = weighed
        return made.thinned(chances[kept], replace(weighting, rows=len(made.score)))

    def thinned(self, chances: Floats, weighting: Weighting) -> HoldOut:
        """Keep each row with its chance. All that follows then needs no case for weights."""
        if not (kept := replace(self.calibration_set(), weight=chances).counted).any():
            problem = f"By their weights, none of the hold-out's {len(kept):,} rows counts."
            raise InputError(problem, "It needs more of the rows that are heaviest.")
        rows = {name: own[kept] for name in _BY_ROW if (own := getattr(self, name)) is not None}
        form = replace(self.format, may_weigh=weighting.bound is not None)
        return replace(self, format=form, weighting=weighting, **rows)

    def place(self, outputs: ModelOutputs, narrow: bool = True) -> Placed:
        """Label and score a batch's rows as the calibration rows were."""
        segments = outputs.inputs.get("segments")
        if uses_log_odds(self.format) and self._has_ties:
            outputs.refuse_half_precision(BROKEN_TIES)
        if self.refinement is None:
            rows = score_rows(outputs, narrow=narrow)
        else:
            segment = self.strata.segments.codes(segments, len(outputs))[0]
            rows = self.refinement.score(outputs, segment, narrow)
        if (documents := Documents.of(outputs)) is not None:
            return self._place_documents(rows, documents, segments)
        is_scored, outweighed = ~np.isnan(rows.score), 0
        heavy = self.weighting.outweighs(outputs.amounts("weights")) if self.weighting else None
        if heavy is not None:
            is_scored, outweighed = is_scored & ~heavy, int((is_scored & heavy).sum())
        stratum, unseen = self.strata.place(rows.predicted, rows.labels, segments, is_scored)
        trusted = np.zeros(len(rows.labels), bool)
        trusted[: len(self.trusted_classes)] = self.trusted_classes
        withheld = () if trusted.all() else (stratum >= 0) & ~trusted[rows.predicted]
        return Placed(rows, stratum, unseen, np.flatnonzero(withheld), outweighed=outweighed)

    def _place_documents(
        self, fields: Scored, documents: Documents, segments: ArrayLike | None
    ) -> Placed:
        documents.shared(self.strata.segments.codes(segments, len(fields.score))[0])
        units, speaks = _as_units(fields, documents), np.zeros(len(fields.score), bool)
        speaks[documents.first] = ~np.isnan(units.score)  # so that each is counted once
        stratum, unseen = self.strata.place(fields.predicted, fields.labels, segments, speaks)
        none = np.empty(0, np.int64)
        return Placed(units, stratum[documents.first], unseen, none, documents, fields)

    def count(self, placed: Placed, fingerprint: str, totals: Integers) -> Counts:
        """Count a block, whose rows fall into a method's buckets as in `totals`."""
        rows, stratum = placed.rows, placed.stratum
        return Counts(
            rows=len(stratum),
            fingerprint=fingerprint,
            totals=totals,
            unseen=placed.unseen,
            shift=self.shift_check(rows.precision).count(_signals(rows, stratum)),
            precision=rows.precision,
            withheld=np.bincount(stratum[placed.withheld], minlength=len(self.strata)),
            relabelled=rows.relabelled,
            outweighed=placed.outweighed,
        )

    def calibration_set(self, precision: Precision = "float64") -> CalibrationSet:
        """Return the rows, with the scores that a batch of this precision would have had."""
        score = self.score
        if not (self.is_refined or uses_log_odds(self.format)):
            score = round_to(score, precision)
        elif not self.is_refined and precision != "float64" and self.float32_score is not None:
            score = self.float32_score
        return CalibrationSet(score, self.wrong, self.stratum, len(self.strata), seed=self.seed)

    @cached_property
    def _made(self) -> dict[tuple[type, Precision], Any]:
        return {}  # two threads may both make an entry, to no harm

    def buckets(self, precision: Precision) -> Buckets:
        if (key := (Buckets, precision)) not in self._made:
            self._made[key] = Buckets(self.calibration_set(precision))
        return cast(Buckets, self._made[key])

    def shift_check(self, precision: Precision) -> ShiftCheck:
        """A refined score can hide a change of scale, so the model's own is compared as well."""
        if (key := (ShiftCheck, precision)) not in self._made:
            own = self.calibration_set(precision).score
            scores = [own] if self.raw_score is None else [round_to(self.raw_score, precision), own]
            rows = LabelledRows(Signals(scores, self.stratum, self.predicted), truth=self.truth)
            names = ["scores", "refined scores"][: len(scores)]
            check = ShiftCheck.of(
                self.strata, names, rows, self.format, None, self.sampled_by_group
            )
            self._made[key] = check
        return cast(ShiftCheck, self._made[key])

    @cached_property
    def _has_ties(self) -> bool:
        return len(np.unique(self.score)) < len(self.score)

    @property
    def is_refined(self) -> bool:
        return self.raw_score is not None

    @property
    def has_classes(self) -> bool:
        """Whether `predicted` holds classes, and no stand-in for open values or documents."""
        return not self.format.open_values and self.format.unit == "row"

    @cached_property
    def is_on_unit_scale(self) -> bool:
        scores = self.score if self.raw_score is None else self.raw_score
        return not self.format.logits and bool(((scores >= 0) & (scores <= 1)).all())

    @property
    def score_name(self) -> str:
        if self.is_refined:
            return "refined score"
        return "log-odds" if uses_log_odds(self.format) else "score"

    @cached_property
    def wrong(self) -> Mask:
        return np.asarray(self.predicted != self.truth)

    @cached_property
    def stratum(self) -> Codes:
        group = self.strata.groups.of_class[self.predicted]
        return np.asarray(self.strata.number(group, self.segment))

    @cached_property
    def trusted_classes(self) -> Mask:
        """Which classes may be accepted. With no list of classes, only those predicted here.

        Any other label could be anything, such as a language model's "I cannot tell".
        """
        times = np.bincount(self.predicted, minlength=len(self.format.classes))
        return np.asarray((times > 0) | (not self.format.open_classes))

    @cached_property
    def fingerprint(self) -> str:
        rows = b"".join(map(bytes, (self.score, self.stratum, self.wrong)))
        return hashlib.sha256(rows).hexdigest()


def _weigh(
    outputs: ModelOutputs, truth: Codes, weights: Weights, max_weight: float | None, seed: int
) -> tuple[Floats, Weighting]:
    """Return the chance that each row counts, and the record of that."""
    form, by_class = outputs.format, isinstance(weights, Mapping)
    if form.unit == "document":
        raise InputError.about("weights", "cannot go with " + option("documents") + ".")
    has_truth = not (form.marked or form.open_values)
    if by_class and not has_truth:
        problem = "goes by class, which needs each row's true class, and no marks or open values."
        raise InputError.about("weights", problem)
    outputs.check_order(weights=weights)
    classes = form.classes if has_truth else Labels(())
    known = truth if has_truth else np.full_like(truth, UNKNOWN)
    own, bound = weights_and_bound(weights, known, classes, max_weight)
    if bound is None:
        chances, cap = chances_under_a_cap(own, seed)
        return chances, Weighting("weights", len(own), cap, is_cap=True)
    if by_class:
        return own / bound, Weighting("class weights", len(own))
    return own / bound, Weighting("weights", len(own), bound)


def _as_units(rows: Scored, documents: Documents | None) -> Scored:
    if documents is None:
        return rows
    codes = np.zeros(len(documents), np.int32)
    return Scored(codes, documents.lowest(rows.score), ANY_VALUE, rows.precision)


def _signals(rows: Scored, stratum: Codes) -> Signals:
    return Signals([each.score for each in (rows.raw, rows) if each], stratum, rows.predicted)
