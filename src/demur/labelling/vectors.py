"""Each row as one point, so that rows which are near are likely to share a label."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
lazy from scipy import sparse

from demur.answers.store import AnswerStore
from demur.base.threads import map_blocks, one_thread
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
SAMPLE_ROWS = 8000


class Vectors:
    """A pool's table beside its texts' meaning. With a `store`, what is slow is kept in it."""

    def __init__(self, pool: Pool, encoder: Encoder, store: AnswerStore | None = None) -> None:
        self.pool, self.encoder, self.store = pool, encoder, store
        self.meaning = (
            self._kept("meaning", lambda: encoder.meaning(pool))
            if encoder.has_meaning
            else np.empty((pool.rows, 0), np.float16)
        )
        table, meaning = self.sample.table, self.meaning[self.sample.rows].astype(np.float32)
        self.table_width, self.width = table.shape[1], table.shape[1] + meaning.shape[1]
        # Beside a text, a few columns must not outweigh it.
        weight = min(1, self.table_width / 50) if meaning.shape[1] else 1
        spreads = [max(float(part.var(axis=0).sum()), 1e-12) for part in (table, meaning)]
        shares = np.array([weight, meaning.shape[1] > 0]) / (weight + (meaning.shape[1] > 0) or 1)
        self.scales = np.sqrt(shares / spreads).astype(np.float32)

    def __getitem__(self, rows: Integers) -> RowView:
        return RowView(self, rows)

    @cached_property
    def sample(self) -> RowView:
        return self[np.arange(0, self.pool.rows, -(-self.pool.rows // SAMPLE_ROWS))]

    def joined(self, table: Floats, meaning: Floats) -> Floats:
        table = table * self.scales[0]
        if not meaning.shape[1]:
            return np.asarray(table)
        return np.hstack([table, meaning.astype(np.float32) * self.scales[1]])

    @cached_property
    def smoothed(self) -> Floats | None:
        """Every point, moved halfway to its neighbours: so unlabelled rows help to learn."""
        rows = self.pool.rows
        is_held = 0 < rows * self.width <= MOST_VALUES_HELD
        if not (
            is_held and FEWEST_ROWS_TO_SMOOTH <= rows <= MOST_ROWS_TO_SMOOTH and self.pool.learns
        ):
            return None
        points = self[np.arange(rows)].plain
        points -= (centre := points.mean(axis=0))
        nearest = self._kept("neighbours", lambda: _neighbours(points))
        starts, ones = (
            np.arange(0, nearest.size + 1, NEIGHBOURS + 1),
            np.ones(nearest.size, np.float32),
        )
        graph = sparse.csr_array((ones, nearest.ravel(), starts), (rows, rows))
        graph = graph + graph.T
        moved = points + (graph @ points) / graph.sum(axis=1)[:, None]
        before, after = (np.linalg.norm(own, axis=1, keepdims=True) for own in (points, moved))
        return np.asarray(centre + moved * (before / np.maximum(after, 1e-12)), np.float32)

    @cached_property
    def class_names(self) -> tuple[Floats, Codes]:
        """The listed classes' names, as if each were a row with that label: a zero-shot start."""
        pool = self.pool
        texts = [" ".join(re.findall(r"[^\W_]+", str(name))) for name in pool.classes.values]
        codes = np.flatnonzero([bool(re.search(r"[^\W\d]{3}", text)) for text in texts])
        has_names = len(codes) and pool.values is None
        if pool.texts is None or not has_names or pool.columns.sparse is not None:
            return np.empty((0, self.width), np.float32), np.empty(0, np.int32)
        names = replace(pool, rows=len(codes), texts=[texts[at] for at in codes], features=None)
        meaning = self._kept("class names", lambda: self.encoder.meaning(names))
        usual = self.sample.table.mean(axis=0)
        points, is_read = (
            self.joined(np.tile(usual, (len(codes), 1)), meaning),
            meaning.any(axis=1),
        )
        return points[is_read], codes[is_read].astype(np.int32)

    def _kept(self, name: str, work_out: Callable[[], Array]) -> Array:
        if (store := self.store) is None:
            return work_out()
        name = f"{name} by {self.encoder.reader}"
        if (count := store.setting(name)) is not None:
            stored = (store.setting(f"{name} {part}") or b"" for part in range(int(count)))
            return np.vstack([decode(part, np.ndarray) for part in stored])
        values = work_out()
        with store.transaction():
            for part, start in enumerate(range(0, len(values), STORED_ROWS)):
                store.keep(f"{name} {part}", encode(values[start : start + STORED_ROWS]))
            store.keep(name, b"%d" % (part + 1))
        return values


@dataclass(frozen=True)
class RowView:
    """Some rows in each form that a model takes, worked out once."""

    vectors: Vectors
    rows: Integers

    @cached_property
    def table(self) -> Floats:
        return self.vectors.encoder.table(self.vectors.pool, self.rows)

    @cached_property
    def plain(self) -> Floats:
        """Their points, whose mean squared distance from the pool's centre is about 1."""
        return self.vectors.joined(self.table, self.vectors.meaning[self.rows])

    @property
    def smoothed(self) -> Floats:
        whole = self.vectors.smoothed
        return self.plain if whole is None else whole[self.rows]

    def chances(self, model: int, classes: int) -> Floats:
        """Return a given model's chances. Its classes come first, and it gives later ones none."""
        pool = self.vectors.pool
        own = pool.models[model].dense(self.rows, max(2, len(pool.classes)))[:, :classes]
        return np.pad(own, [(0, 0), (0, classes - own.shape[1])]) if classes > own.shape[1] else own


def _neighbours(points: Floats) -> Codes:
    """Return each point and those nearest to it. scikit-learn's search takes twice as long."""
    nearest = np.empty((len(points), NEIGHBOURS + 1), np.int32)

    def search(rows: Integers, own: Floats, halves: Floats, block: slice) -> None:
        distances = own[block] @ own.T
        np.subtract(halves, distances, out=distances)
        nearest[rows[block]] = rows[np.argpartition(distances, NEIGHBOURS)[:, : NEIGHBOURS + 1]]

    with one_thread():
        for rows in _halved(points, np.arange(len(points)), MOST_DISTANCES // len(points)):
            halves = (points[rows] ** 2).sum(axis=1) / 2
            map_blocks(partial(search, rows, points[rows], halves), len(rows), len(rows) // 10)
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
