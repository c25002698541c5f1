"""Split conformal calibration, for any score: thresholds and p-values in each stratum.

A method supplies nonconformity scores, where higher means less plausible. Segments, groups of
classes, weights, conditions and `confidence` are handled here, so each combines with every score.
"""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from demur.base.errors import InputError
from demur.base.kernels import kernel
from demur.base.lanes import count, each, either
from demur.base.levels import Level, exact_level
from demur.base.ranks import conformal_ranks
from demur.conformal.regression import QuantileRegression
from demur.inputs.arrays import Codes, Floats, Integers, KernelArrays, kernel_form
from demur.inputs.conditions import Conditions
from demur.inputs.copies import refuse_copies
from demur.inputs.factorize import distinct_rows, tally
from demur.inputs.outputs import ModelOutputs
from demur.inputs.sorted_scores import SortedScores, first_at_least, order_by_stratum, rows_of_each
from demur.inputs.strata import Alpha, Strata, StratumName


class CandidateColumns(NamedTuple):
    """The columns of a batch's scores: the group of each, and its weight under label shift."""

    groups: Codes
    weights: Floats

    @classmethod
    def in_groups(cls, groups: Sequence[int] | Codes) -> CandidateColumns:
        return cls(np.array(groups, np.int32), np.ones(len(groups)))


@dataclass(frozen=True)
class Calibration:
    """A hold-out's nonconformity scores, sorted in each stratum.

    With weights, `mass` is their running sum along each stratum's scores, in that stratum's unit.
    `conditions` are in the order of the scores.
    In a batch, the segment past the last stands for all those that the hold-out lacks.
    """

    strata: Strata
    scores: SortedScores
    mass: Floats | None = None
    units: Floats | None = None
    conditions: Conditions | None = None

    @classmethod
    def of(
        cls,
        scores: Floats,
        stratum: Codes,
        strata: Strata,
        weights: Floats | None = None,
        conditions: Conditions | None = None,
    ) -> Calibration:
        if weights is None and conditions is None:
            return cls(strata, SortedScores.of(scores, stratum, len(strata)))
        if weights is not None and not weights.any():
            raise InputError("Every hold-out weight is 0.", "At least one must be above 0.")
        order = order_by_stratum(scores, stratum)
        ordered = SortedScores(scores[order], np.append(0, tally(stratum, len(strata)).cumsum()))
        conditions = conditions and conditions.take(order)
        if weights is None:
            return cls(strata, ordered, conditions=conditions)
        mass, units = weights[order], np.ones(len(strata))
        for filled in np.flatnonzero(ordered.sizes).tolist():
            own = mass[ordered.starts[filled] : ordered.starts[filled + 1]]
            # Equal weights become exactly 1, and so give the unweighted rank. Others are divided by
            # a power of two, which rounds nothing and keeps their sum from overflowing.
            if heaviest := own.max():
                is_equal = ((own == heaviest) | (own == 0)).all()
                units[filled] = heaviest if is_equal else 2.0 ** (np.log2(heaviest) // 1 - 1)
            np.cumsum(own / units[filled], out=own)
        return cls(strata, ordered, mass, units, conditions)

    @property
    def is_weighted(self) -> bool:
        return self.mass is not None

    @cached_property
    def heaviest(self) -> float:
        """The greatest weight of a hold-out row, rounded up."""
        assert self.mass is not None
        assert self.units is not None
        stratum = self.scores.stratum
        before = np.append(0, self.mass[:-1] * (stratum[1:] == stratum[:-1]))
        return float(((self.mass - before) * self.units[stratum]).max()) * (1 + 1e-6)

    @cached_property
    def fingerprint(self) -> str:
        conditions = [kernel_form(self.conditions.values)] if self.conditions else []
        return hashlib.sha256(b"".join(map(bytes, [*self.kernel_arrays, *conditions]))).hexdigest()

    @cached_property
    def has_ties(self) -> bool:
        return bool((self.scores.values[1:] == self.scores.values[:-1]).any())

    def segments_of(self, outputs: ModelOutputs) -> tuple[Codes, Counter[StratumName]]:
        """Return each batch row's segment, and the rows in each that the hold-out lacks."""
        segments = self.strata.segments
        codes, new = segments.codes(outputs.inputs.get("segments"), len(outputs))
        if not new:
            return kernel_form(codes), Counter()
        unseen = Counter[StratumName]()
        for name, rows in zip(new, np.bincount(codes)[len(segments) :].tolist(), strict=True):
            unseen[None, name] += rows
        return kernel_form(np.minimum(codes, len(segments))), unseen

    @cached_property
    def kernel_arrays(self) -> KernelArrays:
        """Scores, starts, mass and units, with empty strata added for the unseen segment.

        Without weights the mass is empty, and each row counts as 1.
        """
        spare = np.ones(len(self.strata.groups), np.int64)
        starts = np.append(self.scores.starts, spare * len(self.scores.values))
        units = np.append(np.ones(len(self.strata)) if self.units is None else self.units, spare)
        mass = np.empty(0) if self.mass is None else self.mass
        return tuple(map(kernel_form, (self.scores.values, starts, mass, units)))

    def at_ranks(self, ranks: Integers) -> Floats:
        """Return the k-th smallest score of each stratum: −∞ where k < 1, and +∞ past the last."""
        return SortedScores(*self.kernel_arrays[:2]).at_ranks(ranks.ravel()).reshape(ranks.shape)

    def thresholds(self, alpha: Alpha, confidence: Level | None = None) -> Thresholds:
        """Return the thresholds at a level, or at a level for each group."""
        levels = self.strata.groups.levels(alpha)
        if confidence is None:
            return Thresholds(self, levels)
        if self.is_weighted or self.conditions:
            other = "weights" if self.is_weighted else "conditions"
            raise InputError.about(
                "confidence",
                f"cannot be used with {other}: no exact bound is known for such hold-outs.",
                "Leave one of them out.",
            )
        refuse_copies(self.scores.values)  # they would make the coverage seem steadier than it is
        return Thresholds(self, levels, exact_level(confidence, "confidence"))

    def regression(self, stratum: int, alpha: Fraction) -> QuantileRegression | None:
        """Regress a stratum's scores on its conditions, if it has rows. Weights are in its unit."""
        assert self.conditions is not None
        rows = slice(*self.scores.starts[stratum : stratum + 2])
        scores, conditions = self.scores.values[rows], self.conditions.values[rows]
        weights = np.ones(len(scores)) if self.mass is None else np.diff(self.mass[rows], prepend=0)
        if not (kept := weights > 0).any():
            return None
        return QuantileRegression.of(conditions[kept], scores[kept], weights[kept], float(alpha))

    def p_values(
        self,
        scores: Floats,
        segments: Codes,
        candidates: CandidateColumns,
        weights: Floats | None = None,
        draws: Floats | None = None,
    ) -> Floats:
        """Return, for rows × candidates, the share of the hold-out that scores at least as high.

        The row itself is counted in. With `draws`, only that share of its ties is, which makes
        the p-value exactly uniform.
        """
        ones = np.ones(len(scores))
        columns = (scores, segments, *(ones if part is None else part for part in (weights, draws)))
        arrays, groups = self.kernel_arrays, len(self.strata.groups)
        return _p_values(arrays, groups, tuple(map(kernel_form, (*candidates, *columns))))


@kernel(inline="always")
def mass_before(mass: Floats, start: Any, place: Any) -> Any:
    """Return the weight of a stratum's scores before `place`."""
    if len(mass) == 0:
        return 1.0 * (place - start)
    return either(place == start, 0.0, mass[place - 1])


@kernel
def _p_values(arrays: KernelArrays, group_count: int, batch: KernelArrays) -> Floats:
    groups, group_weights, scores, segments, weights, draws = batch
    values, starts, mass, units = arrays
    p_values = np.empty(scores.shape)
    for row in each(len(scores)):
        for column in range(scores.shape[1]):
            stratum, score = segments[row] * group_count + groups[column], scores[row, column]
            start, stop = starts[stratum], starts[stratum + 1]
            held = mass_before(mass, start, stop)
            total = held + weights[row] * group_weights[column] / units[stratum]
            place = first_at_least(values, start, stop, score)
            share = total - mass_before(mass, start, place)
            if count(draws[row] < 1):
                if len(values) and count(values[np.minimum(place, len(values) - 1)] == score):
                    place = first_at_least(values, place, stop, np.nextafter(score, np.inf))
                    place = either(score == np.inf, stop, place)
                higher = held - mass_before(mass, start, place)
                share = either(draws[row] < 1, higher + draws[row] * (share - higher), share)
            is_known = (total > 0) & (total < np.inf) & (score == score)
            p_values[row, column] = either(is_known, share / total, 1.0)
    return p_values


@dataclass(frozen=True)
class Thresholds:
    """The highest score that is kept, at each group's level. It is +∞ where rows are too few."""

    calibration: Calibration
    levels: list[Fraction]
    confidence: Fraction | None = None
    # The table, where a method has a rule of its own in place of the conformal rank.
    chosen: Floats | None = None

    @cached_property
    def risk(self) -> Fraction | None:
        """Each stratum's part of 1 − confidence, so that the promise holds in all at once."""
        if self.confidence is None:
            return None
        return (1 - self.confidence) / max(1, int(np.count_nonzero(self.calibration.scores.sizes)))

    @cached_property
    def ranks(self) -> Integers:
        """Segments × groups. The last row is for unseen segments."""
        sizes = np.diff(self.calibration.kernel_arrays[1]).reshape(-1, len(self.levels))
        if self.levels.count(self.levels[0]) == len(self.levels):
            return conformal_ranks(sizes, self.levels[0], self.risk)
        sharing: dict[Fraction, list[int]] = {}
        for group, level in enumerate(self.levels):
            sharing.setdefault(level, []).append(group)
        ranks = np.empty_like(sizes)
        for level, groups in sharing.items():
            ranks[:, groups] = conformal_ranks(sizes[:, groups], level, self.risk)
        return np.asarray(ranks)

    @cached_property
    def table(self) -> Floats:
        """The score at each of `ranks`. Weights and conditions play no part in it."""
        return self.calibration.at_ranks(self.ranks) if self.chosen is None else self.chosen

    @cached_property
    def any_infinite(self) -> bool:
        return bool((self.table[:-1] == np.inf).any())

    def by_segment(
        self,
        candidates: CandidateColumns,
        segments: Codes | None = None,
        weights: Floats | None = None,
    ) -> Floats:
        """Return some rows' segments, or all segments, × candidates.

        A row's own weight, by default 1, is mass at +∞: the weighted quantile of Tibshirani,
        Barber, Candès and Ramdas (2019).
        """
        if not self.calibration.is_weighted:
            table = self.table if segments is None else self.table[segments]
            return kernel_form(table.take(candidates.groups, axis=1))
        segments = np.arange(len(self.table), dtype=np.int32) if segments is None else segments
        weights = np.ones(len(segments)) if weights is None else weights
        batch = tuple(map(kernel_form, (*candidates, segments, weights)))
        return kernel_form(_weighted(self.calibration.kernel_arrays, self._coverages, batch))

    @cached_property
    def regressions(self) -> list[QuantileRegression | None]:
        """That of each stratum, where there are conditions."""
        levels = self.calibration.strata.repeat(self.levels)
        return [self.calibration.regression(*each) for each in enumerate(levels)]

    def by_conditions(
        self,
        candidates: CandidateColumns,
        segments: Codes,
        weights: Floats | None,
        conditions: Floats,
    ) -> tuple[Floats, Codes]:
        """Return the distinct ones among some rows × candidates, and which of them each row is."""
        strata, units = self.calibration.strata, self.calibration.kernel_arrays[3]
        weights = np.ones(len(segments)) if weights is None else weights
        choice, first = distinct_rows(np.column_stack([segments, weights, conditions]))
        column, unlike = distinct_rows(np.column_stack(candidates))
        limits = np.full((len(first), len(unlike)), np.inf)
        for segment, places in rows_of_each(segments[first], len(strata.segments)):
            rows = first[places]
            for at, candidate in enumerate(unlike.tolist()):
                stratum = strata.number(candidates.groups[candidate], segment)
                if regression := self.regressions[stratum]:
                    own = weights[rows] * candidates.weights[candidate] / units[stratum]
                    limits[places, at] = regression.thresholds(conditions[rows], own)
        return kernel_form(limits.take(column, axis=1)), kernel_form(choice)

    def residuals(self, scores: Floats, strata: Codes, conditions: Floats) -> Floats:
        """Return how far some hold-out rows score above their regression, or else −∞."""
        found = np.full(len(scores), -np.inf)
        for stratum, rows in rows_of_each(strata, len(self.regressions)):
            if regression := self.regressions[stratum]:
                fitted = regression.thresholds(conditions[rows], np.zeros(len(rows)))
                known = fitted < np.inf
                found[rows[known]] = scores[rows[known]] - fitted[known]
        return found

    @cached_property
    def _coverages(self) -> Floats:
        """1 − alpha as numerator and denominator, so that whole weights compare exactly."""
        return np.array([(1 - level).as_integer_ratio() for level in self.levels], np.float64)


@kernel
def _weighted(arrays: KernelArrays, coverages: Floats, batch: KernelArrays) -> Floats:
    groups, group_weights, segments, weights = batch
    values, starts, mass, units = arrays
    thresholds = np.full((len(segments), len(groups)), np.inf)
    if len(values) == 0:
        return thresholds
    for row in each(len(segments)):
        for column, group in enumerate(groups):
            stratum = segments[row] * len(coverages) + group
            start, stop = starts[stratum], starts[stratum + 1]
            held = mass_before(mass, start, stop)
            own = weights[row] * group_weights[column] / units[stratum]
            needed = coverages[group, 0] * (held + own) / coverages[group, 1]
            place = np.minimum(first_at_least(mass, start, stop, needed), len(values) - 1)
            thresholds[row, column] = either((needed > 0) & (needed <= held), values[place], np.inf)
    return thresholds
