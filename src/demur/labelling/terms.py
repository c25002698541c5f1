"""Texts, rare categories and sparse features as a few hundred dense numbers, with no download."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
lazy from scipy import sparse
lazy from sklearn.feature_extraction.text import TfidfVectorizer
lazy from sklearn.preprocessing import normalize
lazy from sklearn.utils.extmath import randomized_svd

from demur.inputs.arrays import Floats, Integers
from demur.labelling.pool import Pool

DIRECTIONS = 512
MOST_TERMS = 60_000
# Letter sequences catch misspellings and scripts without spaces. In a long text, words do as well.
MOST_LETTERS = 300
MOST_LETTERS_FOR_WORDS = 20_000


def _start(letters: int, text: str) -> str:
    return text[:letters].casefold()


def _whole(text: str) -> list[str]:
    return [text]


def _readers(is_prose: bool) -> list[Any]:
    reader = partial(TfidfVectorizer, sublinear_tf=True, max_features=MOST_TERMS, dtype=np.float32)
    if not is_prose:
        return [reader(analyzer=_whole)]
    words = partial(_start, MOST_LETTERS_FOR_WORDS)
    return [
        reader(preprocessor=words, ngram_range=(1, 2), token_pattern=r"\w+|[^\w\s.,]"),
        reader(preprocessor=partial(_start, MOST_LETTERS), analyzer="char_wb", ngram_range=(2, 5)),
    ]


class Terms:
    """TF-IDF of some columns, where None is the pool's texts, and any sparse features."""

    def __init__(
        self, pool: Pool, prose: Sequence[Hashable], codes: Sequence[Hashable], sample: Integers
    ) -> None:
        self._readers: list[tuple[Hashable, Any, Integers]] = []
        parts = []
        for name in (*prose, *codes):
            if not any(text.strip() for text in _texts(pool, name, sample)):
                continue
            for reader in _readers(is_prose=name in prose):
                try:
                    counts = reader.fit_transform(_texts(pool, name, sample))
                except ValueError:  # it has no term
                    continue
                shared = np.flatnonzero(counts.count_nonzero(axis=0) > 1)
                self._readers.append((name, reader, shared))
                parts.append(counts[:, shared])
        matrix = _joined(parts, pool, sample)
        self.whole = (pool, matrix) if len(sample) == pool.rows else None
        count = min(DIRECTIONS, *matrix.shape)
        self._directions: Floats = np.empty((matrix.shape[1], 0), np.float32)
        if count:
            found = randomized_svd(matrix, count, n_iter=1, random_state=0)[2]
            self._directions = np.ascontiguousarray(found.T)

    def sparse(self, pool: Pool, rows: Integers) -> Any:
        """Return rows × terms, each row of length 1."""
        if self.whole and self.whole[0] is pool:
            return self.whole[1][rows]
        parts = [
            reader.transform(_texts(pool, name, rows))[:, kept]
            for name, reader, kept in self._readers
        ]
        return _joined(parts, pool, rows)

    def dense(self, pool: Pool, rows: Integers) -> Floats:
        """Return the rows along the main directions of their terms (latent semantic analysis)."""
        vectors: Floats = self.sparse(pool, rows) @ self._directions
        return np.asarray(normalize(vectors)) if vectors.size else vectors


def _texts(pool: Pool, name: Hashable, rows: Integers) -> list[str]:
    column = pool.texts if name is None else pool.columns.labels.get(name)
    return [column[row] for row in rows.tolist()] if column else [""] * len(rows)


def _joined(parts: list[Any], pool: Pool, rows: Integers) -> Any:
    if pool.columns.sparse is not None:
        parts = [*parts, pool.columns.sparse[rows]]
    if not (parts := [normalize(part) for part in parts if part.shape[1]]):
        return sparse.csr_array((len(rows), 0), dtype=np.float32)
    return normalize(sparse.hstack(parts, format="csr", dtype=np.float32))
