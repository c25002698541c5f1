"""A pool's rows as numbers to learn from, on scales that are set by a sample of the pool."""

import warnings
from collections import Counter
from collections.abc import Hashable
from copy import copy
from functools import cached_property

import numpy as np

from demur.inputs.arrays import Floats, Integers
from demur.labelling.embedding import Embed, embedded
from demur.labelling.pool import Pool
from demur.labelling.terms import Terms

SAMPLE_ROWS = 20_000
MOST_CATEGORIES = 32
FEWEST_WORDS_OF_PROSE = 3
# Many columns on much the same scale are one vector, such as an embedding or an image.
FEWEST_COLUMNS_OF_A_VECTOR = 48
# With more classes, a model's outputs are too wide to learn its usual mistakes from.
MOST_CLASSES_TO_RELEARN = 100
ROWS_AT_ONCE = 20_000


class Encoder:
    """Turns rows of a pool, or later rows like them, into a table and a vector of meaning."""

    def __init__(self, pool: Pool, embed: Embed | None) -> None:
        self._pool, self._embed = pool, embed
        self._sample = np.sort(np.random.default_rng(0).permutation(pool.rows)[:SAMPLE_ROWS])
        self._scale_numbers(pool.columns.block(self._sample))
        self._categories: dict[Hashable, dict[str, int]] = {}
        self._prose: list[Hashable] = [None] if pool.texts is not None and embed is None else []
        self._codes: list[Hashable] = []
        for name, cells in pool.columns.labels.items():
            self._sort_column(name, [cells[row] for row in self._sample.tolist()])
        classes = max(2, len(pool.classes))
        # From a lone confidence there is only a curve to learn, which the judge fits.
        is_lone = pool.values is not None and len(pool.models) == 1 and not pool.learns
        self._classes = classes if classes <= MOST_CLASSES_TO_RELEARN and not is_lone else 0
        self.has_terms = bool(self._prose or self._codes) or pool.columns.sparse is not None
        self.embeds = embed is not None
        self.reader = getattr(
            embed, "__qualname__", str(embed) if not callable(embed) else "a function"
        )
        self.has_meaning = self.has_terms or self.embeds

    def _scale_numbers(self, numbers: Floats) -> None:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # an empty column
            spread = np.nan_to_num(np.nanstd(numbers, axis=0, dtype=float))
            self._centre = np.nan_to_num(np.nanmean(numbers, axis=0, dtype=float))
            self._gaps = np.flatnonzero(np.isnan(numbers).any(axis=0))
            varied = spread[spread > 0]
            is_wide = len(varied) >= FEWEST_COLUMNS_OF_A_VECTOR
            self.is_vector = bool(is_wide and varied.max() < 10 * np.median(varied))
            if self.is_vector:
                self._gaps = self._gaps[:0]
                spread[:] = np.linalg.norm(spread)
            elif len(varied):  # so that a long tail does not squeeze the other rows together
                low, middle, high = np.nan_to_num(
                    np.nanquantile(numbers, [0.05, 0.5, 0.95], axis=0)
                )
                self._centre = middle
                spread = np.where(high > low, np.minimum(spread, (high - low) / 2), spread)
        self._scale = (1 / np.where(spread > 1e-30, spread, np.inf)).astype(np.float32)

    def _sort_column(self, name: Hashable, cells: list[str]) -> None:
        counts = Counter(cell.strip().casefold() for cell in cells)
        common = [value for value, rows in counts.most_common(MOST_CATEGORIES) if rows > 1]
        if len(counts) > MOST_CATEGORIES:
            is_prose = np.mean([len(value.split()) for value in counts]) >= FEWEST_WORDS_OF_PROSE
            if is_prose or len(counts) < len(cells) / 2:  # and otherwise it is an id
                (self._prose if is_prose else self._codes).append(name)
            common = [value for value in common if counts[value] > len(cells) / 100]
        self._categories[name] = {value: place for place, value in enumerate(common)}

    def table(self, pool: Pool, rows: Integers) -> Floats:
        """Return the numbers, their gaps, the common categories and the models' outputs."""
        numbers = pool.columns.block(rows)
        parts = [numbers, np.isnan(numbers[:, self._gaps])]
        numbers -= self._centre.astype(numbers.dtype)
        numbers *= self._scale
        np.nan_to_num(numbers, copy=False)
        if not self.is_vector:
            numbers[:] = 3 * np.arcsinh(numbers / 3)
        for name, places in self._categories.items():
            cells = pool.columns.labels[name]
            own = np.array([places.get(cells[row].strip().casefold(), -1) for row in rows.tolist()])
            parts.append(own[:, None] == np.arange(len(places)))
        for model in pool.models if self._classes else ():
            parts.append(np.log(model.dense(rows, self._classes) + 0.01) / 3)
            parts.append(np.arcsinh(model.own_log_odds[rows, None]) / 4)
        parts = [part for part in parts if part.shape[1]] or [numbers]
        return (
            np.hstack(parts, dtype=np.float32)
            if len(parts) > 1
            else parts[0].astype(np.float32, copy=False)
        )

    @cached_property
    def terms(self) -> Terms:
        return Terms(self._pool, self._prose, self._codes, self._sample)

    def for_later_rows(self) -> Encoder:
        """Return a copy that holds none of the pool's rows."""
        later = copy(self)
        if self.has_terms:
            later.terms = copy(self.terms)
            later.terms.whole = None
        later._pool = self._pool.emptied()
        return later

    def meaning(self, pool: Pool) -> Floats:
        """Return a vector for the texts of each row, in half precision, as it is stored."""
        parts = []
        for start in range(0, pool.rows, ROWS_AT_ONCE):
            rows = np.arange(start, min(pool.rows, start + ROWS_AT_ONCE))
            own = [self.terms.dense(pool, rows) if self.has_terms else np.empty((len(rows), 0))]
            if self._embed is not None and pool.texts is not None:
                vectors = embedded(pool.texts[start : start + ROWS_AT_ONCE], self._embed)
                own.append(
                    vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
                )
            parts.append(np.hstack(own).astype(np.float16))
        return np.vstack(parts)
