"""Is the batch like the hold-out? Judged from counts, which add up across blocks.

Every p-value here is an upper bound that holds for exchangeable rows, with ties and at any size.
A change in the labels that leaves the scores alone cannot be seen.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from demur.base.errors import ShiftError
from demur.base.kernels import kernel
from demur.base.text import share
from demur.base.threads import map_blocks
from demur.inputs.arrays import Codes, Floats, Integers, Mask, kernel_form
from demur.inputs.sorted_scores import SortedScores

# Each of the three kinds of test below may raise this share of false alarms: under 1e-4 in all.
FALSE_ALARMS = 3e-5
# A difference in shares is large from LARGE_GAP, or from LARGE_TAIL_GAP if it is also manyfold.
LARGE_GAP = 0.10
LARGE_TAIL_GAP, LARGE_TAIL_RATIO = 0.04, 4
FEWEST_ROWS = 5

# Where the hold-out's scores are cut into 16 bins. The upper edges lie just above their
# quantiles, so that a rise shows as well as a fall where many scores are tied.
_QUANTILES = np.array([0, 1, 4, 10, 18, 28, 39, 50, 55, 68, 80, 90, 96, 99, 100]) / 100
_JUST_ABOVE = _QUANTILES > 0.5
BINS = 16
# Higher scores count as this, since no edge can lie just above infinity.
_HIGHEST = np.float32(3e38)

_MEND = "Label a random sample of the rows that you want answers for, and use that as the hold-out."


@dataclass(frozen=True)
class Finding:
    """A difference that chance does not explain. `gap` is its size, as a share of rows."""

    gap: float
    large: bool
    evidence: str
    cause: str


def verdict(findings: Iterable[Finding], allow_shift: bool) -> str | None:
    """Raise ShiftError for a large difference, or return a sentence for the summary, if any."""
    worst = max(findings, key=lambda finding: (finding.large, finding.gap), default=None)
    if worst is None:
        return None
    if not worst.large:
        return (
            f"The batch differs slightly from the hold-out: {worst.evidence}. The promise may be "
            "off by a little."
        )
    sentence = (
        f"The batch is unlike the hold-out, so the promise may not hold: {worst.evidence}. "
        f"{worst.cause}"
    )
    if not allow_shift:
        raise ShiftError(f"{sentence} To go on without the promise, pass allow_shift=True.")
    return sentence


@dataclass(frozen=True)
class ShiftCheck:
    """The hold-out's scores in 16 bins a cell, to set a batch's against.

    Cell c is row `row_of_cell[c]` of `edges` and `holdout`. Cells too small to judge, and cells
    out of range, share the last row, which is never read.
    """

    row_of_cell: Codes
    edges: Floats
    holdout: Integers

    @classmethod
    def of(cls, scores: SortedScores) -> "ShiftCheck":
        cells = np.flatnonzero(scores.sizes >= FEWEST_ROWS)
        row_of_cell = np.full(len(scores.sizes), len(cells), np.int32)
        row_of_cell[cells] = np.arange(len(cells))
        places = scores.starts[cells, None] + _ranks(scores.sizes[cells])
        edges = np.full((len(cells) + 1, BINS), np.inf, np.float32)
        with np.errstate(over="ignore"):
            found = np.minimum(scores.values[places].astype(np.float32), _HIGHEST)
            above = np.nextafter(found, np.float32(np.inf))
        edges[:-1, :-1] = np.where(_JUST_ABOVE, above, found)
        unfilled = cls(row_of_cell, edges, np.empty(0, np.int64))
        return cls(row_of_cell, edges, unfilled.count(scores.values, scores.cells))

    def count(self, scores: Floats, cells: Codes | None = None) -> Integers:
        """Count scores by cell and bin, leaving out NaN. No `cells` means the first cell."""
        scores = kernel_form(scores)
        count_bins = _count_only_cell if len(self.row_of_cell) == 1 else _count_bins

        def count_block(rows: slice) -> Integers:
            counts = np.zeros(self.edges.shape, np.int64)
            block_cells = None if cells is None else kernel_form(cells[rows])
            count_bins(scores[rows], block_cells, self.row_of_cell, self.edges, counts)
            return counts

        return sum(map_blocks(count_block, len(scores), 2), np.zeros(self.edges.shape, np.int64))

    def findings(
        self, batch: Integers, place: Callable[[int], str], what: str = "scores", among: int = 1
    ) -> list[Finding]:
        """Compare a batch's counts with the hold-out's.

        `place` words a cell: " in site 'a'". `among` checks of one batch share the false alarms.
        """
        rows, held, seen, seen_below, real = _compare_bins(
            self.holdout, batch, FALSE_ALARMS / among
        )
        found = []
        if real.any():
            held_share = self.holdout[rows, :-1].cumsum(axis=1) / held
            seen_share = seen_below / seen
            gap, large = np.abs(held_share - seen_share), _is_large(held_share, seen_share)
            row, edge = np.unravel_index(np.argmax(real * (1 + gap + large)), real.shape)
            cell = int(np.argmax(self.row_of_cell == rows[row]))
            outside = batch[rows[row], [0, -1]].sum() / seen[row, 0]
            evidence = (
                f"{share(seen_share[row, edge], 1)} of its {what}{place(cell)} are under "
                f"{self.edges[rows[row], edge]:.4g}, against {share(held_share[row, edge], 1)} "
                "of the hold-out's"
            )
            cause = _cause(what, seen_share[row, edge] > held_share[row, edge], outside)
            found.append(Finding(gap[row, edge], large[row, edge], evidence, cause))
        if len(rows) > 1:
            found += _common_drift(held, seen_below / seen, seen, what, among)
        return found


def _ranks(sizes: Integers) -> Integers:
    return np.asarray(np.rint(_QUANTILES * (sizes.reshape(-1, 1) - 1)), np.int64)


@kernel(inline="always")
def score_bin(edges: Floats, row: int, score: float) -> int:
    """Return a score's bin. Scores are compared as float32, so that either precision agrees."""
    value, line = min(np.float32(score), _HIGHEST), np.uint64(row)
    found = np.uint64(8) * np.uint64(value >= edges[line, 7])
    found += np.uint64(4) * np.uint64(value >= edges[line, found + np.uint64(3)])
    found += np.uint64(2) * np.uint64(value >= edges[line, found + np.uint64(1)])
    return found + np.uint64(value >= edges[line, found])  # type: ignore[return-value]


@kernel
def _count_bins(
    scores: Floats, cells: Codes | None, row_of_cell: Codes, edges: Floats, counts: Integers
) -> None:
    for position in range(len(scores)):
        cell = 0 if cells is None else cells[position]
        if 0 <= cell < len(row_of_cell) and not np.isnan(scores[position]):
            row = row_of_cell[np.uint64(cell)]
            counts[np.uint64(row), score_bin(edges, row, scores[position])] += 1


@kernel
def _count_only_cell(
    scores: Floats, cells: Codes | None, row_of_cell: Codes, edges: Floats, counts: Integers
) -> None:
    """With one set of edges, a vectorised pass for each edge beats a search for each score."""
    row, values = row_of_cell[0], np.empty(1024, np.float32)
    for first in range(0, len(scores), len(values)):
        size = min(len(values), len(scores) - first)
        for at in range(size):
            position = np.uint64(first + at)
            value = np.float32(scores[position])
            value = _HIGHEST if value > _HIGHEST else value
            values[at] = value if cells is None or cells[position] == 0 else np.float32(np.nan)
        for number in range(BINS):
            floor, reaching = edges[row, number - 1] if number else np.float32(-np.inf), np.int32(0)
            for at in range(size):
                reaching = np.int32(reaching + (values[at] >= floor))
            counts[row, number] += reaching
            if number:
                counts[row, number - 1] -= reaching


@kernel
def _compare_bins(
    holdout: Integers, batch: Integers, false_alarms: float
) -> tuple[Integers, Integers, Integers, Integers, Mask]:
    """Return the rows that the batch has scores in, and for each of them: the hold-out's and the
    batch's total, the batch's count below each edge, and whether that is beyond chance.
    """
    rows = np.flatnonzero(batch[:-1].sum(axis=1))
    held, seen = np.empty((len(rows), 1), np.int64), np.empty((len(rows), 1), np.int64)
    for at, row in enumerate(rows):
        held[at, 0], seen[at, 0] = holdout[row].sum(), batch[row].sum()
    # The edges were chosen from the hold-out, so pay for each place that one could have had.
    limit = math.log(2 * (held.sum() + len(rows)) / false_alarms)
    seen_below = np.empty((len(rows), BINS - 1), np.int64)
    real = np.empty(seen_below.shape, np.bool_)
    for at, row in enumerate(rows):
        held_part = seen_part = 0.0
        for edge in range(BINS - 1):
            held_part += holdout[row, edge]
            seen_part += batch[row, edge]
            seen_below[at, edge] = seen_part
            real[at, edge] = _is_beyond(
                held_part, float(held[at, 0]), seen_part, float(seen[at, 0]), limit
            )
    return rows, held, seen, seen_below, real


def shares_differ(
    held_part: Integers, held: Integers, seen_part: Integers, seen: Integers, tests: int
) -> Mask:
    """Tell which of `tests` two-by-two tables are beyond chance, by Chernoff bounds on the tail."""
    tables = np.empty((4, *np.broadcast(held_part, held, seen_part, seen).shape))
    tables[0], tables[1], tables[2], tables[3] = held_part, held, seen_part, seen
    limit = math.log(tests / FALSE_ALARMS)
    return _beyond(tables.reshape(4, -1), limit).reshape(tables.shape[1:])


@kernel
def _beyond(tables: Floats, limit: float) -> Mask:
    beyond = np.empty(tables.shape[1], np.bool_)
    for table in range(len(beyond)):
        held_part, held, seen_part, seen = tables[:, table]
        beyond[table] = _is_beyond(held_part, held, seen_part, seen, limit)
    return beyond


@kernel
def _is_beyond(held_part: float, held: float, seen_part: float, seen: float, limit: float) -> bool:
    pooled = (held_part + seen_part) / (held + seen)
    spread = (held + seen) * pooled * (1 - pooled)
    # Pearson's statistic is at least the two surprises together, and needs no logarithm.
    if not (held_part * seen - seen_part * held) ** 2 > limit * held * seen * spread:
        return False
    of_holdout, of_batch = _surprise(held_part, held, pooled), _surprise(seen_part, seen, pooled)
    # Each side alone bounds a hypergeometric tail (Hoeffding 1963). So do both together, over
    # the chance of the pooled total, which is at least 1 / √(8 N p q).
    together = of_holdout + of_batch - math.log(8 * spread) / 2
    return max(of_holdout, of_batch, together) > limit


@kernel
def _surprise(part: float, whole: float, chance: float) -> float:
    """Return `whole` times the Kullback–Leibler divergence of part / whole from `chance`."""
    rest = whole - part
    of_part = part * math.log(part / (whole * chance)) if part > 0 else 0.0
    return of_part + (rest * math.log(rest / (whole * (1 - chance))) if rest > 0 else 0.0)


def _is_large(first: Floats, second: Floats) -> Mask:
    gap = np.abs(first - second)
    rarer = np.minimum(np.minimum(first, second), 1 - np.maximum(first, second))
    manyfold = rarer + gap >= LARGE_TAIL_RATIO * rarer
    return np.asarray((gap >= LARGE_GAP) | ((gap >= LARGE_TAIL_GAP) & manyfold))


def _common_drift(
    held: Integers, seen_below: Floats, seen: Integers, what: str, among: int
) -> list[Finding]:
    """Find a shift that many small cells share, though none can show it alone.

    A batch's share below a hold-out's fixed rank is a beta-binomial share, and so sub-Gaussian.
    Each edge is tested only in the direction in which ties cannot add to the gap.
    """
    weights = 4 / (1 / (held + 2) + 1 / seen)
    expected = (_ranks(held) + 1) / (held + 1)
    drift = (weights * (seen_below - expected)).sum(axis=0) / weights.sum()
    gaps = np.where(_JUST_ABOVE, -drift, drift)
    edge = int(np.argmax(gaps))
    gap = max(float(gaps[edge]), 0.0)
    if gap**2 * weights.sum() / 2 <= np.log(among * len(gaps) / FALSE_ALARMS):
        return []
    lower = not _JUST_ABOVE[edge]
    evidence = (
        f"across the groups its {what} are {'lower' if lower else 'higher'}, by {share(gap, 1)} "
        "of the rows"
    )
    return [Finding(gap, gap >= LARGE_GAP, evidence, _cause(what, lower, 0))]


def _cause(what: str, lower: bool, outside: float) -> str:
    surer_of_holdout = bool(lower) and what.endswith("scores")
    if outside > 0.9:
        return (
            f"Nearly all lie outside the hold-out's range, so the {what} are probably on another "
            "scale (0–100 and 0–1, or logits and probabilities) or from another model: make both "
            "in the same way."
        ) + " Or the model was trained on those rows: hold out others." * surer_of_holdout
    if surer_of_holdout:
        return (
            "The model is surer of the hold-out. It may have been trained on those rows, the "
            f"hold-out may have been balanced or cleaned, or the data may have changed. {_MEND}"
        )
    return f"The model or the data may have changed, or the hold-out is no random sample. {_MEND}"


def count_class_mix(
    predicted: Codes, segment: Codes, kept: Codes, shape: tuple[int, ...]
) -> Integers:
    """Count rows by segment and predicted class, where `kept` is not negative.

    Segments past the last are left out, and classes past the last count as that one.
    """
    counts = np.zeros(shape, np.int64)
    if counts.size:
        _count_classes(kernel_form(predicted), kernel_form(segment), kernel_form(kept), counts)
    return counts


@kernel
def _count_classes(predicted: Codes, segment: Codes, kept: Codes, counts: Integers) -> None:
    for row in range(len(kept)):
        if kept[row] >= 0 and segment[row] < len(counts):
            column = min(predicted[row], counts.shape[1] - 1)
            counts[np.uint32(segment[row]), np.uint32(column)] += 1


def class_mix_findings(
    held: Integers,
    seen: Integers,
    cell_of: Integers,
    describe: Callable[[int], str],
    *,
    open_classes: bool = False,
) -> list[Finding]:
    """Compare how the rows of each cell divide among predicted classes.

    Entry i of `held` and `seen` counts one class in the cell `cell_of[i]`, and `describe(i)`
    words it. `open_classes` says that the list of classes was taken from the hold-out.
    """
    held_all, seen_all = (np.bincount(cell_of, counts)[cell_of] for counts in (held, seen))
    held_all, seen_all = held_all.astype(np.int64), seen_all.astype(np.int64)
    if open_classes:
        # Any row's label could have been on the list, and rare ones are bound to be off it.
        tests = int(held.sum() + seen.sum())
        real = shares_differ(held, held_all, seen, seen_all, 2 * tests) & (held > 0)
    else:
        real = shares_differ(held, held_all, seen, seen_all, 2 * len(held))
    if not real.any():
        return []
    held_share, seen_share = held / np.maximum(held_all, 1), seen / np.maximum(seen_all, 1)
    change = real * (seen_share - held_share)
    gained, lost = (np.bincount(cell_of, np.maximum(sign * change, 0)) for sign in (1, -1))
    moved = np.maximum(gained, lost)[cell_of]
    worst = int(np.argmax(real * (moved + np.abs(change))))
    evidence = (
        f"{share(seen_share[worst], 1)} of its rows are predicted as {describe(worst)}, against "
        f"{share(held_share[worst], 1)} of the hold-out's"
    )
    cause = (
        "The hold-out may have been balanced or sampled by class, or the batch may be one part of "
        f"a sorted file, or the classes' shares may have changed. {_MEND}"
    )
    return [Finding(moved[worst], moved[worst] >= LARGE_GAP, evidence, cause)]
