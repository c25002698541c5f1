"""Two models as one, calibrated once."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from fractions import Fraction
from typing import Any, Literal, Self

import numpy as np

from demur.base.errors import InputError
from demur.base.levels import Level, checked_choice, checked_seed, exact_level
from demur.base.text import Paragraphs, Summarised, counted, share, some
from demur.base.wording import option
from demur.inputs.arrays import Array, ArrayLike, Integers, check_length
from demur.inputs.keys import keys_where
from demur.inputs.labels import UNKNOWN
from demur.inputs.order import check_same_order
from demur.inputs.outputs import ModelOutputs, OutputFormat
from demur.inputs.strata import Alpha, By
from demur.inputs.values import Within, same_values, true_values
from demur.protocol.rows import keeps_index
from demur.saving.saveable import Saveable
from demur.selection.cascade.answers import Answers, Costly, Outputs, ask, format_of, of_rows
from demur.selection.cascade.deciding import CascadeBatch, CascadeDecisions
from demur.selection.cascade.routing import FAILED, Routed, Routing, rows_to_learn_from
from demur.selection.cascade.traffic import Traffic
from demur.selection.decisions import Selection
from demur.selection.rule import Rule
from demur.selection.selector import Selector

Logits = bool | Literal["cheap", "costly"]
# With fewer rows, a model may simply be wrong on all, or tie with the other on all.
FEWEST_TO_DOUBT = 30


class Cascade(Saveable, Summarised):
    """Asks a cheap model first, a costly one only where that helps, and leaves the rest to people.

    A random 30% of the hold-out, and at most 2,000 rows, sets which rows are sent on, and how two
    answers become one label and one score. The cascade is then one model, and the other rows
    calibrate it as a `Selector` does. So if hold-out and batch rows are exchangeable, costly
    outputs and failures included, and neither model was trained on them, then in each group and
    segment the expected share of wrong labels among the accepted rows is at most alpha.

    Args:
        cheap: The cheap model's outputs on the hold-out: scores of shape (rows, classes), or the
            tuple (labels, confidences), on any scale. The labels may be open-ended values.
        costly: The costly model's on the same rows, in either form, with NaN where it failed. Or a
            function from positions to those rows' outputs, which is asked only for what is needed.
        y: Shape (rows,). The true label, or value, of each row.
        alpha: The share of accepted rows that may be wrong, or a mapping from group to share.
        budget: The largest share of rows to send on, as an aim that is kept two standard errors
            clear. By default, rows are sent on wherever 20 calls save one review.
        within, classes, by, segments: As in `Selector`.
        logits: Whether both models' scores are logits, or which one's: "cheap" or "costly".
        seed: Decides every random choice.

    Raises:
        InputError: If an argument cannot be used, or over a quarter of the costly outputs that are
            needed are missing.

    References:
        Sun and Xia, "A Unified Framework for Large-Scale Classification: Error Rate Control and
            Optimality".

    Examples:
        >>> import demur
        >>> cheap = [[0.9, 0.1], [0.6, 0.4]] * 200
        >>> costly = [[0.9, 0.1], [0.1, 0.9]] * 200
        >>> cascade = demur.Cascade(cheap, costly, [0, 1] * 200, alpha=0.05)
        >>> cascade.to_send([[0.9, 0.1], [0.6, 0.4]])
        array([1])
        >>> cascade.decide([[0.9, 0.1], [0.6, 0.4]], [[0.1, 0.9]]).label
        array([0, 1], dtype=object)
    """

    cheap_format: OutputFormat
    costly_format: OutputFormat
    routing: Routing
    traffic: Traffic  # of the rows that calibrate
    selector: Selector
    levels: list[Fraction]
    fixed: Rule | None = None
    # Which columns of a table held the costly outputs and the ids, if a command calibrated it.
    costly_columns: object = None
    id_names: str | None = None

    def __init__(
        self,
        cheap: Outputs,
        costly: Costly,
        y: ArrayLike,
        *,
        alpha: Alpha,
        budget: Level | None = None,
        within: Within | None = None,
        classes: ArrayLike | None = None,
        by: By = None,
        segments: ArrayLike | None = None,
        logits: Logits = False,
        seed: int = 0,
    ) -> None:
        aim, most = _aim(alpha), None if budget is None else _budget(budget)
        if isinstance(logits, str):
            checked_choice(logits, "logits", Literal["cheap", "costly"])
        self.cheap_format = format_of(cheap, "cheap", classes, logits in (True, "cheap"))
        first, truth = Answers.read(self.cheap_format, cheap), true_values(y)
        check_length(len(truth), "y", len(first))
        check_same_order({"cheap": _scores(cheap), "y": y, "segments": segments})
        learns = rows_to_learn_from(len(first), checked_seed(seed))
        sites = None if segments is None else keys_where(segments, "segments", ~learns)
        if not first.given[learns].any():
            raise InputError("The hold-out has too few rows with a cheap answer to learn from.")

        learnt = np.flatnonzero(learns)
        asked = learnt if callable(costly) else np.arange(len(first))
        given = costly(asked.copy()) if callable(costly) else costly
        self.costly_format = format_of(given, "costly", classes, logits in (True, "costly"))
        known = _shared_classes(self.cheap_format, self.costly_format)
        second = of_rows(Answers.read(self.costly_format, given), asked, first, learnt)
        tolerance = None if within is None else str(within).strip()
        _refuse_mix_ups(first[learns], second, truth[learns], tolerance)
        self.routing = Routing.learn(first[learns], second, truth[learns], tolerance, aim, most)

        wanted = np.setdiff1d(self.routing.to_send(first), learnt)
        rest = self.routing.route(first[~learns], ask(costly, self.costly_format, first, wanted))
        self.traffic = rest.traffic
        self.traffic.check_holdout()
        if not self.traffic.sent:  # which missing outputs alone could bring about
            Traffic(sent=len(second), failed=int((~second.given).sum())).check_holdout()
        self.selector = Selector(
            rest.score,
            truth[~learns],
            predicted=rest.label,
            within=within,
            classes=known,
            by=by,
            segments=sites,
            seed=seed,
        )
        # A failed row is never accepted, so it must not vouch for a cut-off either.
        holdout = self.selector.holdout
        marked = np.where(holdout.score == FAILED, UNKNOWN, holdout.truth).astype(np.int32)
        self.selector.holdout = replace(holdout, truth=marked)
        self.levels = holdout.strata.groups.levels(alpha)

    @property
    def format(self) -> OutputFormat:
        """That of the rows which a cascade is first given."""
        return self.cheap_format

    def to_send(self, cheap: Outputs) -> Integers:
        """Say which rows need the costly model. Each row's own cheap output decides that.

        Args:
            cheap: The cheap model's outputs on new rows, in the hold-out's form.

        Returns:
            Their positions, in ascending order.

        Raises:
            InputError: If the rows are not in the hold-out's form.

        Examples:
            >>> import demur
            >>> cheap, costly = [[0.9, 0.1], [0.6, 0.4]] * 200, [[0.9, 0.1], [0.1, 0.9]] * 200
            >>> demur.Cascade(cheap, costly, [0, 1] * 200, alpha=0.05).to_send(cheap[:4])
            array([1, 3])
        """
        return self.routing.to_send(Answers.read(self.cheap_format, cheap))

    @keeps_index
    def decide(
        self,
        cheap: Outputs,
        costly: Costly | None = None,
        *,
        rows: ArrayLike | None = None,
        segments: ArrayLike | None = None,
        allow_shift: bool = False,
    ) -> CascadeDecisions:
        """Decide one whole batch or, after `rule`, any rows.

        Args:
            cheap: The cheap model's outputs on new rows, in the hold-out's form.
            costly: A function from positions to the costly outputs of those rows; or the outputs
                of the rows of `to_send`, in that order; or those of all rows. Outputs of rows that
                were not to be sent are ignored. A row with NaN is left for review.
            rows: The position of each costly output, if they come in another order or some lack.
            segments: Shape (rows,). Each row's segment, if the hold-out had them.
            allow_shift: Go on, without the guarantee, although the batch is unlike the hold-out.

        Returns:
            The `Decisions`, in the order of the rows, which also have the masks `sent` and
                `failed`. Their `score` is the estimated chance that a label is right.

        Raises:
            InputError: If the outputs are not in the hold-out's form, or not of these rows.
            ShiftError: If the batch is unlike the hold-out, both surely and greatly, as when the
                costly outputs are shuffled or many are missing.

        Examples:
            >>> import demur
            >>> cheap, costly = [[0.9, 0.1], [0.6, 0.4]] * 200, [[0.9, 0.1], [0.1, 0.9]] * 200
            >>> cascade = demur.Cascade(cheap, costly, [0, 1] * 200, alpha=0.05)
            >>> cascade.decide(cheap[:2], lambda rows: [costly[row] for row in rows]).sent
            array([False,  True])
        """
        routed, outputs = self.merged(cheap, costly, rows, segments)
        procedure = self.procedure(routed.traffic, allow_shift)
        counts, block = procedure.count(outputs)
        if self.fixed is None:
            procedure.judge(counts, allow_shift)
        decisions = procedure.apply(block, counts)
        return CascadeDecisions(**vars(decisions), sent=routed.sent, failed=routed.failed)

    def rule(self, *, confidence: Level = 0.9) -> Self:
        """Return this cascade with fixed cut-offs, which hold however the rows arrive.

        With probability at least `confidence` over an i.i.d. hold-out, the true error among the
        rows that it accepts is at most alpha, in every group and segment at once.

        Args:
            confidence: The share of hold-outs for which that must hold.

        Returns:
            A cascade that sends on the same rows, and decides each row by itself.

        Examples:
            >>> import demur
            >>> cheap, costly = [[0.9, 0.1], [0.6, 0.4]] * 200, [[0.9, 0.1], [0.1, 0.9]] * 200
            >>> rule = demur.Cascade(cheap, costly, [0, 1] * 200, alpha=0.05).rule()
            >>> rule.decide([[0.6, 0.4]], [[0.1, 0.9]]).label
            array([1], dtype=object)
        """
        made = copy(self)
        made.fixed = self.selector.rule(self._alpha, confidence=confidence)
        return made

    @property
    def _alpha(self) -> Alpha:
        return dict(zip(self.selector.holdout.strata.groups.names.values, self.levels, strict=True))

    def merged(
        self,
        cheap: Outputs,
        costly: Costly | None,
        rows: ArrayLike | None = None,
        segments: ArrayLike | None = None,
        y: ArrayLike | None = None,
    ) -> tuple[Routed, ModelOutputs]:
        """Return some rows as the outputs of the one model that `selector` calibrates."""
        first, form = Answers.read(self.cheap_format, cheap), self.selector.format
        # Before any costly call is paid for.
        form.read(first.confidence, {"predicted": first.label, "segments": segments})
        check_same_order({"cheap": _scores(cheap), "y": y, "segments": segments})
        second = ask(costly, self.costly_format, first, self.routing.to_send(first), rows)
        routed = self.routing.route(first, second)
        return routed, form.read(routed.score, {"predicted": routed.label, "segments": segments})

    def procedure(self, batch: Traffic, allow_shift: bool) -> Selection[Any]:
        """Return PSP or the rule for one batch, once its costly outputs are found plausible."""
        procedure: Selection[Any]
        if self.fixed is None:
            procedure = CascadeBatch(self.selector.holdout, self._alpha)
        else:
            procedure = copy(self.fixed.procedure)
        procedure.known_shift = batch.judge(self.traffic, allow_shift)
        procedure.notes = [batch.sentence, self._split, *procedure.notes]
        procedure.can_refine = False
        return procedure

    @property
    def _split(self) -> str:
        return (
            f"The cascade learnt from {counted(self.routing.learnt_rows, 'hold-out row')}, and the "
            f"other {self.traffic.rows:,} calibrate."
        )

    def paragraphs(self) -> Paragraphs:
        low, high = self.routing.low, self.routing.high
        if low >= high:
            return [
                "This cascade sends no row on: at this alpha and budget, the costly model would "
                "not accept enough more.",
                self._split,
            ]
        limits = [f"at least {low:.6g}" if low > -np.inf else ""]
        limits += [f"under {high:.6g}" if high < np.inf else ""]
        which = " and ".join(filter(None, limits)) or "known"
        name = "log-odds" if self.cheap_format.logits else "confidence"
        return [
            f"This cascade sends on about {share(self.traffic.sent, self.traffic.rows)} of rows: "
            f"those where the cheap model's {name} is {which}.",
            self._split,
        ]


def _scores(given: Outputs) -> object:
    return given[-1] if isinstance(given, tuple) else given


def _aim(alpha: Alpha) -> float:
    """Return the one level that rows are routed for."""
    levels = [*alpha.values()] if isinstance(alpha, Mapping) and alpha else [alpha]
    return float(sum(map(exact_level, levels)) / len(levels))


def _budget(budget: Level) -> float:
    return 1.0 if budget == 1 else float(exact_level(budget, "budget"))


def _shared_classes(*forms: OutputFormat) -> tuple[object, ...] | None:
    lists = [form.classes for form in forms if not form.open_values]
    if not lists:
        return None
    if len(lists[0]) != len(lists[-1]) or (lists[0].codes(lists[-1].values) < 0).any():
        raise InputError(
            f"The cheap model's classes are {some(lists[0].values)}, but the costly one's are "
            f"{some(lists[-1].values)}.",
            "Give both the same columns, and name those with " + option("classes") + ".",
        )
    return lists[0].values


def _refuse_mix_ups(cheap: Answers, costly: Answers, truth: Array, within: str | None) -> None:
    if len(truth) < FEWEST_TO_DOUBT:
        return
    if not costly.given.any():
        raise InputError.about("costly", "has no usable answer in the rows that were tried.")
    for name, own in ("cheap", cheap), ("costly", costly):
        if not same_values(own.label, truth, within)[own.given].any():
            raise InputError(
                f"The {name} model is never right: it gives {some(own.label[:3].tolist())} where "
                f"the truth is {some(truth[:3].tolist())}.",
                "Give both in the same form. The columns of a matrix are named by "
                + option("classes")
                + ", and a tuple has the labels first.",
            )
    is_same = np.array_equal(cheap.confidence, costly.confidence, equal_nan=True)
    if is_same and same_values(cheap.label, costly.label)[cheap.given].all():
        raise InputError("The costly model's outputs are just the cheap one's.")
