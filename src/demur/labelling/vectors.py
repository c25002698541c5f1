"""Each row as one point, so that rows which are near are likely to share a label."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from demur.answers.store import AnswerStore
from demur.inputs.arrays import Array, Codes, Floats, Integers
from demur.labelling.encoding import Encoder
from demur.labelling.pool import Pool
from demur.labelling.records import decode, encode

NEIGHBOURS = 15
# Neighbours are sought within parts of the pool, so that there are at most this many distances.
MOST_DISTANCES = 600_000_000
FEWEST_ROWS_TO_SMOOTH, MOST_ROWS_TO_SMOOTH = 500, 200_000
MOST_VALUES_HELD = 80_000_000
STORED_ROWS = 50_000  # in one value, which SQLite limits to a gigabyte
SAMPLE_ROWS = 2000


class Vectors:
    """A pool's table beside its texts' meaning. With a `store`, what is slow is kept in it."""

    def __init__(self, pool: Pool, encoder: Encoder, store: AnswerStore | None = None) -> None:
        self.pool, self.encoder, self._store = pool, encoder, store
        self._meaning = (
            self._kept("meaning", lambda: encoder.meaning(pool))
            if encoder.has_meaning
            else np.empty((pool.rows, 0), np.float16)
        )
        sample = np.arange(0, pool.rows, max(1, pool.rows // SAMPLE_ROWS))
        table, meaning = encoder.table(pool, sample), self._meaning[sample].astype(np.float32)
        self.table_width, self.width = table.shape[1], table.shape[1] + meaning.shape[1]
        # Beside a text, a few columns must not outweigh it.
        weight = min(1, self.table_width / 50) if meaning.shape[1] else 1
        spreads = [max(float(part.var(axis=0).sum()), 1e-12) for part in (table, meaning)]
        shares = np.array([weight, meaning.shape[1] > 0]) / (weight + (meaning.shape[1] > 0) or 1)
        self._scales = np.sqrt(shares / spreads).astype(np.float32)

    def of_later(self, pool: Pool) -> "Vectors":
        """Return later rows as points in the same space."""
        later = Vectors(pool, self.encoder)
        later._scales = self._scales
        return later

    def table(self, rows: Integers) -> Floats:
        return self.encoder.table(self.pool, rows)

    def _joined(self, table: Floats, meaning: Floats) -> Floats:
        table *= self._scales[0]
        return (
            np.hstack([table, meaning * self._scales[1]], dtype=np.float32)
            if meaning.shape[1]
            else table
        )

    def plain(self, rows: Integers) -> Floats:
        """Return the rows' points. Their mean squared distance from their centre is about 1."""
        return self._joined(self.table(rows), self._meaning[rows])

    @cached_property
    def smoothed(self) -> Floats | None:
        """Every point, moved halfway to its neighbours: so unlabelled rows help to learn."""
        rows = self.pool.rows
        is_held = 0 < rows * self.width <= MOST_VALUES_HELD
        if not (is_held and FEWEST_ROWS_TO_SMOOTH <= rows <= MOST_ROWS_TO_SMOOTH and self.learns):
            return None
        points = self.plain(np.arange(rows))
        points -= (centre := points.mean(axis=0))
        nearest = self._kept("neighbours", lambda: _neighbours(points))
        starts = np.arange(0, nearest.size + 1, nearest.shape[1])
        graph = sparse.csr_array(
            (np.ones(nearest.size, np.float32), nearest.ravel(), starts), (rows, rows)
        )
        graph = graph + graph.T
        moved = points + (graph @ points) / graph.sum(axis=1)[:, None]
        lengths = [np.linalg.norm(own, axis=1, keepdims=True) for own in (points, moved)]
        return np.asarray(centre + moved * (lengths[0] / np.maximum(lengths[1], 1e-12)), np.float32)

    @property
    def learns(self) -> bool:
        """Whether there is more to learn from than a model's outputs."""
        return self.pool.texts is not None or self.pool.features is not None

    @cached_property
    def class_names(self) -> tuple[Floats, Codes]:
        """The listed classes' names, as if each were a row with that label: a zero-shot start."""
        pool = self.pool
        texts = [" ".join(re.findall(r"[^\W_]+", str(name))) for name in pool.classes.values]
        codes = np.flatnonzero([bool(re.search(r"[^\W\d]{3}", text)) for text in texts])
        if pool.texts is None or not len(codes) or pool.columns.sparse is not None:
            return np.empty((0, self.width), np.float32), np.empty(0, np.int32)
        names = replace(pool, rows=len(codes), texts=[texts[at] for at in codes], features=None)
        meaning = self._kept("class names", lambda: self.encoder.meaning(names))
        usual = self.table(np.arange(min(pool.rows, SAMPLE_ROWS))).mean(axis=0)
        points, is_read = (
            self._joined(np.tile(usual, (len(codes), 1)), meaning),
            meaning.any(axis=1),
        )
        return points[is_read], codes[is_read].astype(np.int32)

    def _kept(self, name: str, work_out: Callable[[], Array]) -> Array:
        if (store := self._store) is None:
            return work_out()
        if (count := store.setting(name)) is not None:
            stored = (store.setting(f"{name} {part}") or b"" for part in range(int(count)))
            return np.vstack([decode(part, np.ndarray) for part in stored])
        values = work_out()
        with store.transaction():
            for part, start in enumerate(range(0, len(values), STORED_ROWS)):
                store.keep(f"{name} {part}", encode(values[start : start + STORED_ROWS]))
            store.keep(name, b"%d" % (part + 1))
        return values


def _neighbours(points: Floats) -> Codes:
    """Return each point and those nearest to it."""
    nearest = np.empty((len(points), NEIGHBOURS + 1), np.int32)
    for rows in _halved(points, np.arange(len(points)), MOST_DISTANCES // len(points)):
        search = NearestNeighbors(n_neighbors=NEIGHBOURS + 1, algorithm="brute").fit(points[rows])
        nearest[rows] = rows[search.kneighbors(points[rows], return_distance=False)]
    return nearest


def _halved(points: Floats, rows: Integers, most: int) -> Iterator[Integers]:
    """Halve some rows across their widest direction, until each part is small enough."""
    if len(rows) <= most:
        yield rows
        return
    sample = points[rows[:: max(1, len(rows) // 500)]]
    direction = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)[2][0]
    for half in np.array_split(rows[np.argsort(points[rows] @ direction)], 2):
        yield from _halved(points, half, most)
