"""Is the batch like the hold-out? Judged from counts, which add up across blocks.

A change in the labels that leaves the model's outputs alone cannot be seen.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from demur.base.errors import ShiftError
from demur.base.text import share
from demur.base.threads import map_blocks
from demur.base.wording import message, option
from demur.inputs.arrays import Floats, Integers, Precision, round_to
from demur.inputs.factorize import tally
from demur.inputs.labels import Labels
from demur.inputs.outputs import OutputFormat
from demur.inputs.sorted_scores import SortedScores
from demur.inputs.strata import MAX_STRATA, Strata
from demur.shift import causes
from demur.shift.findings import ALLOW_SHIFT, LARGE_GAP, RELABEL, Finding, shares_differ
from demur.shift.harm import LabelledRows, Promise, Signals, estimate_harm, label_shift_weights
from demur.shift.histograms import FEWEST_ROWS, GroupHistograms, Histograms

FEWEST_SAMPLED, SAMPLED_SHARE = 4096, 128
FEWEST_SAMPLED_A_STRATUM = 50
ENOUGH_ROWS, ENOUGH_ROWS_A_STRATUM = 50_000, 1000
BALANCED = " If that was by true class, give the batch's shares, with {}."
SAMPLED = " If you drew a set number at random from each group of predicted classes, pass {}."


# Gives the signals of every n-th row of a batch.
ReadSignals = Callable[[int], Signals]


@dataclass(frozen=True)
class ShiftCheck:
    """The hold-out's side of the check.

    The segments' own shares are never compared, since a guarantee holds within each.

    Attributes:
        names: What each of the signals' values is called, in the plural.
        class_mix: Segments × predicted classes, with a last column for any that are new in the
            batch. It is empty where the mix is not compared.
        by_truth: Where coverage holds in each group of true classes, their shares are free to
            change, so a difference counts only if no mix of those groups explains it.
        within_groups: The hold-out was sampled by group, so the groups' shares mean nothing.
        rows: Those that harm is estimated from. Without them, any large shift is refused.
        unit: What each row stands for, in a message: a "row" or a "document".
    """

    strata: Strata
    names: tuple[str, ...]
    histograms: tuple[Histograms, ...]
    classes: Labels
    class_mix: Integers
    by_truth: GroupHistograms | None = None
    open_classes: bool = False
    within_groups: bool = False
    rows: LabelledRows | None = None
    unit: str = "row"

    @classmethod
    def of(
        cls,
        strata: Strata,
        names: Sequence[str],
        holdout: LabelledRows,
        form: OutputFormat | None = None,
        weights: Floats | None = None,
        within_groups: bool = False,
    ) -> ShiftCheck:
        """`form` has a classifier's classes. With `weights`, the hold-out is resampled."""
        by_truth = holdout.true_stratum
        finest = len(strata) if by_truth is None else int(by_truth.max(initial=0)) + 1
        rows = holdout.take(_reference_rows(len(holdout.signals.stratum), finest, weights))
        classes, is_open = (form.classes, form.open_classes) if form else (Labels(()), False)
        shape = len(strata.segments), len(classes) + bool(classes)
        if by_truth is not None or math.prod(shape) > MAX_STRATA:
            shape = 0, 0
        unfilled = cls(
            strata,
            (*names,),
            histograms=(),
            classes=classes,
            class_mix=np.empty(shape, np.int64),
            open_classes=is_open,
            within_groups=within_groups,
            unit=form.unit if form else "row",
        )
        return unfilled._filled(rows)

    def _filled(self, rows: LabelledRows) -> ShiftCheck:
        (values, stratum, _), strata, by_truth = rows.signals, len(self.strata), None
        histograms = tuple(Histograms.of(SortedScores.of(one, stratum, strata)) for one in values)
        if rows.true_stratum is not None:
            by_truth = GroupHistograms.of(histograms[0], values[0], stratum, rows.true_stratum)
        mix = self._count_classes(rows.signals)
        return replace(self, histograms=histograms, class_mix=mix, by_truth=by_truth, rows=rows)

    @cached_property
    def _rounded(self) -> dict[Precision, ShiftCheck]:
        return {}

    def in_precision(self, precision: Precision) -> ShiftCheck:
        """Return the check for a batch in half precision, whose rounding is no shift."""
        if self.rows is None or precision in ("float32", "float64"):
            return self
        if precision not in self._rounded:
            values = [round_to(one, precision) for one in self.rows.signals.values]
            signals = self.rows.signals._replace(values=values)
            self._rounded[precision] = self._filled(replace(self.rows, signals=signals))
        return self._rounded[precision]

    def count(self, signals: Signals) -> tuple[Integers, ...]:
        """Return counts that describe some rows. Those of blocks add up, entry by entry."""

        def count_block(rows: slice) -> list[Integers]:
            block = signals.take(rows)
            pairs = list(zip(self.histograms, block.values, strict=True))
            binned = [own.count(one, block.stratum) for own, one in pairs]
            if self.classes:
                return [*binned, self._count_classes(block)]
            odd = [own.count_odd_sizes(one, block.stratum) for own, one in pairs]
            return [*binned, np.array(odd)]

        blocks = map_blocks(count_block, len(signals.stratum), 4) or [count_block(slice(0))]
        return tuple(sum(parts[1:], parts[0]) for parts in zip(*blocks, strict=True))

    def judge(
        self, counts: Sequence[Integers], allow_shift: bool, promise: Promise | None
    ) -> str | None:
        """Raise ShiftError for a harmful difference, or return a sentence on any other.

        With no `promise` to estimate the harm to, any large difference is harmful.
        """
        of_scores, of_classes = self._findings(counts)
        if not (findings := [*chain(*of_scores), *of_classes]):
            return None
        worst = max(findings, key=lambda finding: (finding.large, finding.gap))
        cause, worst = self._fault(counts, of_scores) or (None, worst)
        estimate, is_harmful = "", worst.large
        if self.rows is not None and promise is not None and not cause:
            exposure, weights = promise(self.rows), self._weights(counts, of_scores, of_classes)
            harm = estimate_harm(exposure, self.rows.signals.stratum, weights)
            if is_harmful := harm is not None and harm.is_clear:
                worst = (of_classes or [worst])[0]
            if harm is not None:
                where = "" if harm.stratum is None else self.strata.where(harm.stratum)
                estimate = (
                    f" Reweighted to be like it, the hold-out says that {share(harm.estimate, 1)} "
                    f"{exposure.outcome}{where}, against {share(harm.level, 1)} promised."
                )
        if not (is_harmful or cause):
            beyond = causes.share_beyond(counts[0]) > 0.5
            caveat = (
                f" Most of its {self.unit}s lie beyond the hold-out's range, so that is a guess."
            )
            differs = f"The batch differs from the hold-out: {worst.evidence}."
            return differs + estimate + (caveat if beyond and estimate else "")
        problem = (
            f"The batch is unlike the hold-out, so the promise may not hold: {worst.evidence}."
        )
        relabel = RELABEL.format(self.unit)
        hint = cause or (worst.cause + " " + relabel if worst.cause else relabel)
        if not allow_shift:
            raise ShiftError(problem + estimate, hint + " " + ALLOW_SHIFT)
        return f"{problem}{estimate} " + hint

    def _fault(
        self, counts: Sequence[Integers], of_scores: list[list[Finding]]
    ) -> tuple[str, Finding] | None:
        """Return the fault that a large difference points to, if one does, and that difference."""
        for at, found in enumerate(of_scores):
            if self.rows is None or not (large := [one for one in found if one.large]):
                continue
            held = self.histograms[at].counts
            if not self.classes:
                cause = causes.of_predictions(held, counts[at], *counts[-1][at])
            elif at == 0:  # the model's own scores
                cause = causes.of_scores(self.rows, held, counts[at], large[0].is_lower, self.unit)
            else:
                cause = None if of_scores[0] else causes.OTHER_INPUTS
            if cause:
                return cause, large[0]
        return None

    def _weights(
        self, counts: Sequence[Integers], of_scores: list[list[Finding]], of_classes: list[Finding]
    ) -> Floats:
        """Weigh the hold-out's rows by the batch's class shares, and then by its scores."""
        assert self.rows is not None
        (values, stratum, predicted), truth = self.rows.signals, self.rows.truth
        weights: Floats = np.ones(len(stratum))
        if of_classes and predicted is not None:
            width, held, seen = self.class_mix.shape[1], self.class_mix.ravel(), counts[-1].ravel()
            among, first = self._compared_among(), self.strata.split(stratum)[1] * np.int64(width)
            wanted = seen * (np.bincount(among, held) / np.bincount(among, seen).clip(1))[among]
            true = predicted if truth is None else truth % width
            weights = label_shift_weights(first + predicted, first + true, wanted)
        for own, batch, column, found in zip(
            self.histograms, counts, values, of_scores, strict=False
        ):
            if found:
                weights = own.matching(batch, own.bins(column, stratum), weights)
        return weights

    def screen(
        self, read: ReadSignals, rows: int, allow_shift: bool, promise: Promise | None = None
    ) -> str | None:
        """Judge a batch in memory: on evenly spaced rows, and whole if those raise a doubt."""
        if rows < FEWEST_ROWS:
            return None
        if (stride := self.stride(rows)) > 1 and self._shows_every_stratum(sample := read(stride)):
            # Counting each row twice makes the screen quicker to doubt than the sample warrants.
            of_scores, of_classes = self._findings([2 * counts for counts in self.count(sample)])
            if not (any(of_scores) or of_classes):
                return None
        return self.judge(self.count(read(1)), allow_shift, promise)

    def stride(self, rows: int) -> int:
        """Space a batch's sample. Past twice the hold-out's size, rows add little evidence."""
        if rows < 2 * FEWEST_SAMPLED:
            return 1
        enough = 2 * int(self.histograms[0].counts.sum())
        return rows // max(FEWEST_SAMPLED, min(enough, rows // SAMPLED_SHARE))

    def _shows_every_stratum(self, sample: Signals) -> bool:
        sizes = np.bincount(sample.stratum, minlength=len(self.strata))[: len(self.strata)]
        return bool(sizes.min() >= FEWEST_SAMPLED_A_STRATUM)

    def _count_classes(self, signals: Signals) -> Integers:
        (_, stratum, predicted), mix = signals, self.class_mix
        if predicted is None or not mix.size:
            return np.zeros(mix.shape, np.int64)
        if (left_out := (predicted < 0) | (stratum.view(np.uint32) >= len(self.strata))).any():
            predicted, stratum = predicted[~left_out], stratum[~left_out]
        last = mix.shape[1] - 1
        entry = np.minimum(predicted, last) if predicted.max(initial=0) > last else predicted
        if len(mix) > 1:
            entry = entry + self.strata.split(stratum)[1] * mix.shape[1]
        return tally(entry, mix.size).reshape(mix.shape)

    def _findings(self, counts: Sequence[Integers]) -> tuple[list[list[Finding]], list[Finding]]:
        """Return the differences in each signal, and those in the classes' shares."""
        *binned, class_mix = counts
        found = [
            own.findings(bins, self.strata.where, name, len(binned), self.unit)
            for name, own, bins in zip(self.names, self.histograms, binned, strict=True)
        ]
        if found[0] and self.by_truth is not None:
            gap = self.by_truth.least_gap(binned[0], 2 * int(self.histograms[0].counts.sum()))
            found = [[replace(f, large=f.large and gap >= LARGE_GAP) for f in found[0] if gap]]
        has_mix = bool(self.classes) and class_mix.any()
        return found, self._class_mix_findings(class_mix.ravel()) if has_mix else []

    def _compared_among(self) -> Integers:
        """Return, for each entry of `class_mix`, the first stratum of the rows it is a share of."""
        segments, width = self.class_mix.shape
        group = np.maximum(self.strata.groups.of_labels(width)[:-1], 0) * self.within_groups
        group = np.minimum(group, len(self.strata.groups) - 1)
        return np.asarray(self.strata.number(group, np.arange(segments)[:, None]).ravel())

    def _class_mix_findings(self, seen: Integers) -> list[Finding]:
        """Compare how the rows of each stratum divide among predicted classes."""
        held, (segments, width) = self.class_mix.ravel(), self.class_mix.shape
        stratum = self._compared_among()
        held_all, seen_all = (np.bincount(stratum, counts)[stratum] for counts in (held, seen))
        if self.open_classes:
            # Any row's label could have been on the list, and rare ones are bound to be off it.
            tests = 2 * int(held.sum() + seen.sum())
            real = shares_differ(held, held_all, seen, seen_all, tests) & (held > 0)
        else:
            real = shares_differ(held, held_all, seen, seen_all, 2 * segments * len(self.classes))
        if not real.any():
            return []
        held_share, seen_share = held / np.maximum(held_all, 1), seen / np.maximum(seen_all, 1)
        change = real * (seen_share - held_share)
        gained, lost = (np.bincount(stratum, np.maximum(sign * change, 0)) for sign in (1, -1))
        moved = np.maximum(gained, lost)[stratum]
        worst = int(np.argmax(real * (moved + np.abs(change))))
        named = self.strata if self.within_groups else Strata(segments=self.strata.segments)
        where = named.where(int(stratum[worst] if self.within_groups else worst // width))
        evidence = (
            f"{share(seen_share[worst], 1)} of its rows are predicted as "
            f"{self.classes.values[worst % width]!r}{where}, "
            f"against {share(held_share[worst], 1)} of the hold-out's"
        )
        shares = held_share[(stratum == stratum[worst]) & (held > 0)]
        is_even = shares.max() < 1.5 * shares.min()
        cause: str = (
            "The hold-out's classes are even, so it may have been balanced." if is_even else ""
        )
        if is_even and self.rows is not None and not self.rows.scores:  # of decisions
            cause += message(BALANCED, option("class_shares"))
        if is_even and self.strata.is_grouped and not self.within_groups:
            cause += message(SAMPLED, option("sampled_by_group", True))
        return [Finding(moved[worst], moved[worst] >= LARGE_GAP, evidence, cause=cause)]


def _reference_rows(rows: int, strata: int, weights: Floats | None) -> Integers:
    """Choose the hold-out rows to compare with: of very many, one at random from each short run."""
    enough = max(ENOUGH_ROWS, ENOUGH_ROWS_A_STRATUM * strata)
    if weights is not None:  # no more than they are worth, each as often as its weight says
        chances = (weights / weights.max()) / (weights / weights.max()).sum()
        size = min(enough, math.ceil(0.5 / (chances**2).sum()))
        return np.searchsorted(chances.cumsum()[:-1], (np.arange(size) + 0.5) / size)
    if (run := rows // enough) < 2:
        return np.arange(rows)
    return np.arange(rows // run) * run + np.random.default_rng(0).integers(run, size=rows // run)
