"""Is the batch like the hold-out? Judged from counts, which add up across blocks.

A change in the labels that leaves the model's outputs alone cannot be seen.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from demur.base.text import share
from demur.base.threads import map_blocks
from demur.inputs.arrays import Codes, Floats, Integers
from demur.inputs.factorize import tally
from demur.inputs.labels import Labels
from demur.inputs.outputs import OutputFormat
from demur.inputs.sorted_scores import SortedScores
from demur.inputs.strata import MAX_STRATA, Strata
from demur.shift.findings import LARGE_GAP, RELABEL, Finding, shares_differ, verdict
from demur.shift.histograms import FEWEST_ROWS, GroupHistograms, Histograms

FEWEST_SAMPLED, SAMPLED_SHARE = 4096, 128
FEWEST_SAMPLED_A_STRATUM = 50
ENOUGH_ROWS, ENOUGH_ROWS_A_STRATUM = 50_000, 1000


class Signals(NamedTuple):
    """What is compared of some rows: numbers, within their strata, and any predicted classes."""

    values: Sequence[Floats]
    stratum: Codes
    predicted: Codes | None = None

    def take(self, rows: slice | Integers) -> "Signals":
        predicted = None if self.predicted is None else self.predicted[rows]
        return Signals([column[rows] for column in self.values], self.stratum[rows], predicted)


# Gives the signals of every n-th row of a batch.
ReadSignals = Callable[[int], Signals]


@dataclass(frozen=True)
class ShiftCheck:
    """The hold-out's side of the check.

    The strata's own shares are never compared, since a guarantee holds within each.

    Attributes:
        names: What each of the signals' values is called, in the plural.
        class_mix: Segments × predicted classes, with a last column for any that are new in the
            batch. It is empty where the mix is not compared.
        by_truth: Where coverage holds in each group of true classes, their shares are free to
            change, so a difference counts only if no mix of those groups explains it.
    """

    strata: Strata
    names: tuple[str, ...]
    histograms: tuple[Histograms, ...]
    classes: Labels
    class_mix: Integers
    by_truth: GroupHistograms | None = None
    open_classes: bool = False

    @classmethod
    def of(
        cls,
        strata: Strata,
        names: Sequence[str],
        holdout: Signals,
        form: OutputFormat | None = None,
        true_stratum: Codes | None = None,
    ) -> "ShiftCheck":
        """`form` has a classifier's classes. `true_stratum` is for coverage by true class."""
        finest = len(strata) if true_stratum is None else int(true_stratum.max(initial=0)) + 1
        rows = _reference_rows(len(holdout.stratum), finest)
        (values, stratum, _) = holdout = holdout.take(rows)
        histograms = [Histograms.of(SortedScores.of(one, stratum, len(strata))) for one in values]
        classes, by_truth = form.classes if form else Labels(()), None
        shape = len(strata.segments), len(classes) + bool(classes)
        if true_stratum is not None:
            by_truth = GroupHistograms.of(histograms[0], values[0], stratum, true_stratum[rows])
        if by_truth or strata.groups.by_class or math.prod(shape) > MAX_STRATA:
            shape = 0, 0
        mix, is_open = np.empty(shape, np.int64), bool(form and form.open_classes)
        unfilled = cls(strata, tuple(names), tuple(histograms), classes, mix, by_truth, is_open)
        return replace(unfilled, class_mix=unfilled._count_classes(holdout))

    def count(self, signals: Signals) -> tuple[Integers, ...]:
        """Return counts that describe some rows. Those of blocks add up, entry by entry."""

        def count_block(rows: slice) -> list[Integers]:
            block = signals.take(rows)
            pairs = zip(self.histograms, block.values, strict=True)
            binned = [own.count(one, block.stratum) for own, one in pairs]
            return [*binned, self._count_classes(block)]

        blocks = map_blocks(count_block, len(signals.stratum), 4) or [count_block(slice(0))]
        return tuple(sum(parts[1:], parts[0]) for parts in zip(*blocks, strict=True))

    def judge(self, counts: Sequence[Integers], allow_shift: bool) -> str | None:
        """Raise ShiftError for a large difference, or return a sentence on a small one."""
        return verdict(self._findings(counts), allow_shift)

    def screen(self, read: ReadSignals, rows: int, allow_shift: bool) -> str | None:
        """Judge a batch in memory: on evenly spaced rows, and whole if those raise a doubt."""
        if rows < FEWEST_ROWS:
            return None
        if (stride := self.stride(rows)) > 1 and self._shows_every_stratum(sample := read(stride)):  # noqa: SIM102
            # Counting each row twice makes the screen quicker to doubt than the sample warrants.
            if not self._findings([2 * counts for counts in self.count(sample)]):
                return None
        return self.judge(self.count(read(1)), allow_shift)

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
        entry = np.minimum(predicted, mix.shape[1] - 1)
        if len(mix) > 1:
            entry += self.strata.split(stratum)[1] * mix.shape[1]
        left_out = (predicted < 0) | (stratum.view(np.uint32) >= len(self.strata))
        return tally(entry[~left_out] if left_out.any() else entry, mix.size).reshape(mix.shape)

    def _findings(self, counts: Sequence[Integers]) -> list[Finding]:
        *binned, class_mix = counts
        found = [
            finding
            for name, own, bins in zip(self.names, self.histograms, binned, strict=True)
            for finding in own.findings(bins, self.strata.where, name, len(binned))
        ]
        if found and self.by_truth is not None:
            gap = self.by_truth.least_gap(binned[0], 2 * int(self.histograms[0].counts.sum()))
            return [replace(one, large=one.large and gap >= LARGE_GAP) for one in found if gap]
        return found + self._class_mix_findings(class_mix.ravel()) if class_mix.any() else found

    def _class_mix_findings(self, seen: Integers) -> list[Finding]:
        """Compare how the rows of each stratum divide among predicted classes."""
        held, (segments, width) = self.class_mix.ravel(), self.class_mix.shape
        group = np.maximum(self.strata.groups.of_labels(width)[:-1], 0)
        stratum = self.strata.number(group, np.arange(segments)[:, None]).ravel()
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
        evidence = (
            f"{share(seen_share[worst], 1)} of its rows are predicted as "
            f"{self.classes.values[worst % width]!r}{self.strata.where(int(stratum[worst]))}, "
            f"against {share(held_share[worst], 1)} of the hold-out's"
        )
        cause = (
            "The hold-out may have been balanced or sampled by class, or the batch may be one part "
            f"of a sorted file, or the classes' shares may have changed. {RELABEL}"
        )
        return [Finding(moved[worst], moved[worst] >= LARGE_GAP, evidence, cause)]


def _reference_rows(rows: int, strata: int) -> Integers | slice:
    """Choose the hold-out rows to compare with: of very many, one at random from each short run."""
    run = rows // max(ENOUGH_ROWS, ENOUGH_ROWS_A_STRATUM * strata)
    if run < 2:
        return slice(None)
    return np.arange(rows // run) * run + np.random.default_rng(0).integers(run, size=rows // run)
