"""What a sample says of a reading: whether scores add up, and whether they follow the truth.

It rules readings out. It never picks the most accurate, which would flatter the hold-out.
"""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from demur.inputs.arrays import Array, Floats, Mask

#: Standard errors beyond chance that count as evidence.
CLEAR = 3
# How far a row of probabilities that were rounded for a file may be from adding up.
SUM_TOLERANCE = 0.05
FEWEST_PAIRED = 5
_ZEROS = re.compile(r"\.0*$")


def label_keys(labels: pl.Series | Sequence[Hashable]) -> Array:
    """Return about what `Labels` matches by, quickly. A missing label is ""."""
    texts = (
        labels.cast(pl.String).to_list() if isinstance(labels, pl.Series) else [*map(str, labels)]
    )
    keys = {text: _key(text or "") for text in set(texts)}
    return np.array([keys[text] for text in texts], object)


def _key(text: str) -> str:
    key = _ZEROS.sub("", text.strip().lower())
    return {"true": "1", "false": "0"}.get(key, key)


def agreement(said: Array, truth: Array) -> float:
    """Return how many standard errors more often than by chance two columns of keys agree."""
    both = (said != "") & (truth != "")
    said, truth, rows = said[both], truth[both], max(1, int(both.sum()))
    times = Counter(truth.tolist())
    chance = sum(times[key] for key in said.tolist()) / rows**2
    beyond = (said == truth).sum() / rows - chance
    is_slight = beyond < (1 - chance) / 10
    return 0 if is_slight else float(beyond / np.sqrt((chance * (1 - chance) + 1 / rows) / rows))


def trend(score: Floats, outcome: Array) -> float:
    """Return how many standard errors the rank correlation is above none."""
    known = ~(np.isnan(score) | np.isnan(outcome := outcome.astype(float)))
    ranks = [pl.Series(own[known]).rank().to_numpy() for own in (score, outcome)]
    if known.sum() < 2 or not all(map(np.ptp, ranks)):
        return 0
    return float(np.corrcoef(ranks)[0, 1] * np.sqrt(known.sum() - 1))


def separates(score: Floats, is_high: Mask) -> bool:
    """Tell whether some threshold has a few rows on each side, and gives exactly `is_high`."""
    low, high = (score[~np.isnan(score) & (is_high == side)] for side in (False, True))
    return min(len(low), len(high)) >= 3 and bool(
        low.max() <= high.min() and low.min() < high.max()
    )


def nearly_separates(score: Floats, outcome: Mask) -> bool:
    """Tell whether, of ten or more rows on each side, nearly all pairs are in one order."""
    outcome, score = outcome[known := ~np.isnan(score)], score[known]
    if min(high := int(outcome.sum()), low := len(outcome) - high) < 10:
        return False
    in_order = pl.Series(score).rank().to_numpy()[outcome].sum() - high * (high + 1) / 2
    return bool(abs(in_order / (high * low) - 0.5) > 0.485)


def predicts(prediction: Floats, truth: Floats) -> bool:
    """Tell whether numbers follow the truth, and on its scale."""
    if trend(prediction, truth) < CLEAR:
        return False
    return bool(
        np.nanmedian(abs(prediction - truth)) < np.nanmean(abs(truth - np.nanmedian(truth))) * 1.5
    )


class Scale(NamedTuple):
    """How far nearly all rows are from adding up as probabilities, and in which form."""

    gap: float
    whole: float = 1.0
    logs: bool = False

    @property
    def adds_up(self) -> bool:
        return self.gap <= SUM_TOLERANCE


def scale_of(matrix: Floats) -> Scale:
    """A row with gaps may have log-probabilities that add up to less."""
    has_gaps, is_scored = np.isnan(matrix).any(axis=1), ~np.isnan(matrix).all(axis=1)
    if matrix.shape[1] < 2 or not is_scored.any():
        return Scale(np.inf)
    if np.nanmax(matrix) <= 1e-6 and np.nanmin(matrix) < 0:
        excess = np.nansum(np.exp(matrix), axis=1) - 1
        return Scale(_nearly_all(np.where(has_gaps, excess.clip(0), excess)[is_scored]), logs=True)
    sums = matrix.sum(axis=1)[~has_gaps]
    best = min(Scale(_nearly_all(sums / whole - 1), whole) for whole in (1.0, 100.0))
    return best if best.adds_up and np.nanmin(matrix) > -1e-6 else Scale(np.inf)


def _nearly_all(gaps: Floats) -> float:
    return round(float(np.quantile(abs(gaps), 0.98, method="lower")), 5) if len(gaps) else np.inf


def paired_labels(said: Sequence[Hashable], truth: Sequence[Hashable]) -> dict[Hashable, Hashable]:
    """Return the true label that each of the model's plainly stands for: all, or else none."""
    pairs = [pair for pair in zip(said, truth, strict=True) if None not in pair]
    times = Counter(own for own, _ in pairs)
    found = {
        own: true
        for (own, true), n in Counter(pairs).items()
        if 2 * n > max(times[own], 2 * FEWEST_PAIRED - 1)
    }
    return found if len(times) == len(set(found.values())) > 1 else {}


def foretells_errors(chances: Floats, wrong: Mask) -> bool:
    """Tell whether probabilities call for many more errors, and the few are not at the lowest."""
    wrong, chances = wrong[known := np.isfinite(chances)], chances[known]
    if (1 - chances / chances.max(initial=1)).sum() < 10 + 3 * wrong.sum():
        return False
    return not (wrong.any() and np.median(chances[wrong]) < np.quantile(chances, 0.1))
