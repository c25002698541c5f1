"""A user's scikit-learn classifier, as the learner of a campaign."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from demur.base.errors import InputError
from demur.estimators.models import RenumberedClassifier, is_frozen, probabilities
from demur.estimators.rows import take
from demur.inputs.arrays import Array, Floats, Integers
from demur.labelling.examples import Examples, Member
from demur.labelling.members import log_chances
from demur.labelling.pool import Pool
from demur.labelling.vectors import RowView, Vectors

# A classifier that cross-validates within needs a few rows of each class.
FEWEST_ROWS_OF_A_CLASS = 1, 6


@dataclass(frozen=True)
class OwnEstimator:
    """`takes` is the part of the pool that it gets as it was given, or else it gets numbers."""

    estimator: Any
    takes: str | None

    @classmethod
    def of(cls, estimator: Any, pool: Pool) -> "OwnEstimator":
        if is_frozen(estimator) or not all(
            hasattr(estimator, name) for name in ("fit", "predict", "get_params")
        ):
            hint = "For a model that is trained already, pass its outputs as scores."
            raise InputError.about(
                "estimator", "must be a scikit-learn classifier that can be trained.", hint
            )
        parts = [name for name in ("texts", "features") if getattr(pool, name) is not None]
        if not parts:
            raise InputError.about("estimator", "needs texts or features to learn from.")
        prepares = any(
            isinstance(own, Pipeline) for own in (estimator, *estimator.get_params().values())
        )
        columns = pool.columns
        is_plain = (
            parts == ["features"] and not columns.labels and len(np.shape(pool.features)) == 2
        )
        is_plain = is_plain and not any(np.isnan(block).any() for block in columns.blocks())
        return cls(estimator, parts[0] if len(parts) == 1 and (prepares or is_plain) else None)

    def inputs(self, view: RowView) -> Any:
        pool, encoder = view.vectors.pool, view.vectors.encoder
        if self.takes:
            return take(getattr(pool, self.takes), view.rows)
        if encoder.has_terms and not encoder.embeds and get_tags(self.estimator).input_tags.sparse:
            terms = encoder.terms.sparse(pool, view.rows)
            return sparse.hstack([sparse.csr_matrix(view.table), terms], format="csr")
        return view.plain if encoder.has_meaning else view.table

    def fit(self, vectors: Vectors, rows: Integers, labels: Array) -> tuple[Any, Array]:
        """Return a trained copy, and the labels whose positions it predicts.

        Early rounds hold classes with a row or two, which some classifiers refuse. Those are then
        left out for now.
        """
        own, counts = np.unique(labels, return_inverse=True, return_counts=True)[1:]
        refusal = None
        for fewest in FEWEST_ROWS_OF_A_CLASS:
            kept = counts[own] >= fewest
            met, numbers = np.unique(labels[kept], return_inverse=True)
            try:
                if len(met) > 1:
                    return clone(self.estimator).fit(self.inputs(vectors[rows[kept]]), numbers), met
            except ValueError as error:
                refusal = error
        if refusal is not None and len(met) > 1:
            raise InputError.about(
                "estimator", f"cannot be trained on this pool: {refusal}"
            ) from refusal
        return DummyClassifier().fit(rows, own), np.unique(labels)

    def trained(self, vectors: Vectors, rows: Integers, labels: Array) -> Any:
        """Return a copy that predicts the labels themselves, not their positions."""
        try:
            return clone(self.estimator).fit(self.inputs(vectors[rows]), labels)
        except ValueError:
            return RenumberedClassifier(*self.fit(vectors, rows, labels))

    def member(self, vectors: Vectors, examples: Examples) -> Member | None:
        rows, columns, classes = examples.rows, examples.columns, examples.classes
        if not len(rows):
            return None

        def scores(trained: Integers, tested: Integers) -> Floats:
            model = self.fit(vectors, rows[trained], columns[trained])
            return self._scores(*model, classes, vectors[rows[tested]])

        score = partial(self._scores, *self.fit(vectors, rows, columns), classes)
        return Member(score, examples.cross_validated(scores, len(rows)), 1)

    def _scores(self, model: Any, met: Array, classes: int, view: RowView) -> Floats:
        chances, inputs = np.zeros((len(view.rows), classes), np.float32), self.inputs(view)
        if hasattr(model, "predict_proba") or hasattr(model, "decision_function"):
            chances[:, met] = np.nan_to_num(probabilities(model, inputs, np.arange(len(met))))
        else:
            chances[np.arange(len(chances)), met[np.ravel(model.predict(inputs))]] = 1
        return log_chances(chances)
