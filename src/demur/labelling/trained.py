"""A campaign's model, for rows that come after its pool."""

from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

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
        examples = stack.examples
        left_out = stack.blended([each.left_out for each in stack.members])
        truth = examples.one_hot(slice(examples.checked))

        def loss(heat: float) -> float:
            return float(
                -(truth * log_softmax(heat * left_out, axis=1)).sum() + (heat - 5) ** 2 / 50
            )

        self._heat = float(minimize_scalar(loss, bounds=(0.1, 100), method="bounded").x)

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
            given[[*open_parts, "scores"][0]] = X
        classes = pool.classes.array if pool.classes and pool.models else None
        later = Pool.read(**given, classes=classes, positive=pool.positive).shaped_like(pool)
        vectors, rows = self._vectors.of_later(later), np.arange(later.rows)
        parts = (self._stack.scores(vectors, rows[block]) for block in self._stack.blocks(rows))
        return np.vstack(
            [softmax(self._heat * self._stack.blended(own).astype(float), axis=1) for own in parts]
        )

    def predict(self, X: ModelInput | None = None, **parts: Any) -> Array:
        """Return each row's likeliest label. It takes the arguments of `predict_proba`."""
        labels: Array = self.classes_[self.predict_proba(X, **parts).argmax(axis=1)]
        return labels
