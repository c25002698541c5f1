"""A campaign's model, for rows that come after its pool."""

from typing import Any

import numpy as np
lazy from scipy.special import softmax

from demur.estimators.rows import ModelInput
from demur.inputs.arrays import Array, ArrayLike, Floats
from demur.inputs.labels import Labels
from demur.labelling.given_models import Outputs
from demur.labelling.pool import Pool
from demur.labelling.stack import Stack
from demur.labelling.vectors import Vectors


class PoolClassifier:
    """Takes what the pool had: its texts or its features as X, and any other parts by name.

    It holds no text of the pool, but it does hold its vocabulary, and the labelled rows as numbers.

    Attributes:
        classes_: The labels, in the order of the columns of `predict_proba`.
    """

    def __init__(self, stack: Stack, vectors: Vectors, classes: Labels) -> None:
        self._stack, self.classes_ = stack, classes.array
        self._pool, self._encoder = vectors.pool.emptied(), vectors.encoder.for_later_rows()
        self._scales, self._has_scores = (
            vectors.scales,
            any(one.scores for one in vectors.pool.models),
        )

    def predict_proba(
        self,
        X: ModelInput | None = None,
        *,
        texts: ArrayLike | None = None,
        features: ModelInput | None = None,
        scores: Outputs = None,
        predicted: Outputs = None,
    ) -> Floats:
        """Return rows × classes of probabilities. Like any model's, they promise nothing."""
        pool = self._pool
        given: dict[str, Any] = {
            "texts": texts,
            "features": features,
            "scores": scores,
            "predicted": predicted,
        }
        if X is not None:
            open_parts = [
                name
                for name in ("texts", "features")
                if getattr(pool, name) is not None and given[name] is None
            ]
            given[[*open_parts, "scores" if self._has_scores else "predicted"][0]] = X
        classes = pool.classes.array if pool.classes and pool.models else None
        later = Pool.read(**given, classes=classes, positive=pool.positive).shaped_like(pool)
        vectors, rows = Vectors(later, self._encoder), np.arange(later.rows)
        vectors.scales = self._scales
        logits = [self._stack.logits(own) for _, own in self._stack.scores(vectors, rows)]
        return np.asarray(softmax(np.vstack(logits).astype(float), axis=1))

    def predict(self, X: ModelInput | None = None, **parts: Any) -> Array:
        """Return each row's likeliest label. It takes the arguments of `predict_proba`."""
        labels: Array = self.classes_[self.predict_proba(X, **parts).argmax(axis=1)]
        return labels
