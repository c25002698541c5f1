"""A campaign's model, for rows that come after its pool."""

from typing import Any

import numpy as np
from scipy.special import softmax

from demur.estimators.rows import ModelInput
from demur.inputs.arrays import Array, ArrayLike, Floats
from demur.inputs.labels import Labels
from demur.labelling.given_models import Outputs
from demur.labelling.pool import Pool
from demur.labelling.stack import Stack
from demur.labelling.vectors import Vectors


class PoolClassifier:
    """Takes what the pool had: its texts or its features as X, and any other parts by name.

    Attributes:
        classes_: The labels, in the order of the columns of `predict_proba`.
    """

    def __init__(self, stack: Stack, vectors: Vectors, classes: Labels) -> None:
        self._stack, self._vectors, self.classes_ = stack, vectors, classes.array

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
        pool = self._vectors.pool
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
            has_scores = any(model.scores for model in pool.models)
            given[[*open_parts, "scores" if has_scores else "predicted"][0]] = X
        classes = pool.classes.array if pool.classes and pool.models else None
        later = Pool.read(**given, classes=classes, positive=pool.positive).shaped_like(pool)
        vectors, rows = self._vectors.of_later(later), np.arange(later.rows)
        logits = [self._stack.logits(own) for _, own in self._stack.scores(vectors, rows)]
        return np.asarray(softmax(np.vstack(logits).astype(float), axis=1))

    def predict(self, X: ModelInput | None = None, **parts: Any) -> Array:
        """Return each row's likeliest label. It takes the arguments of `predict_proba`."""
        labels: Array = self.classes_[self.predict_proba(X, **parts).argmax(axis=1)]
        return labels
