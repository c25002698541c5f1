"""A user's scikit-learn classifier, as the learner of a campaign."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
lazy from scipy import sparse
lazy from sklearn.base import clone, is_classifier
lazy from sklearn.dummy import DummyClassifier
lazy from sklearn.pipeline import Pipeline
lazy from sklearn.utils import get_tags

from demur.base.errors import InputError
from demur.estimators.models import RenumberedClassifier, is_frozen, probabilities
from demur.estimators.rows import take
from demur.inputs.arrays import Array, Floats, Integers
from demur.inputs.labels import Labels
from demur.labelling.examples import Examples, Member
from demur.labelling.members import log_chances
from demur.labelling.pool import Pool
from demur.labelling.vectors import RowView, Vectors

# A classifier that cross-validates within needs a few rows of each class.
FEWEST_ROWS_OF_A_CLASS = 6


@dataclass(frozen=True)
class OwnEstimator:
    """`takes` is the part of the pool that it gets as it was given, or else it gets numbers."""

    estimator: Any
    takes: str | None

    @classmethod
    def of(cls, estimator: Any, pool: Pool, embeds: bool) -> OwnEstimator:
        is_usable = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
        if not is_usable or is_frozen(estimator) or not is_classifier(estimator):
            problem = "must be a scikit-learn classifier to train, such as LogisticRegression()."
            hint = "For a model that is trained already, pass its outputs as scores."
            raise InputError.about("estimator", problem, hint)
        parts = [name for name in ("texts", "features") if getattr(pool, name) is not None]
        if not parts:
            raise InputError.about("estimator", "needs texts or features to learn from.")
        nested = estimator, *estimator.get_params().values()
        prepares = any(isinstance(own, Pipeline) for own in nested) and not embeds
        is_matrix = parts == ["features"] and len(np.shape(pool.features)) == 2
        is_plain = is_matrix and not pool.columns.labels and not pool.columns.has_gaps()
        return cls(estimator, parts[0] if len(parts) == 1 and (prepares or is_plain) else None)

    def inputs(self, view: RowView) -> Any:
        pool, encoder = view.vectors.pool, view.vectors.encoder
        if self.takes:
            return take(getattr(pool, self.takes), view.rows)
        if encoder.has_terms and not encoder.embeds and get_tags(self.estimator).input_tags.sparse:
            terms = encoder.terms.sparse(pool, view.rows)
            return sparse.hstack([sparse.csr_matrix(view.table), terms], format="csr")
        return view.plain if encoder.has_meaning else view.table

    def fit(self, vectors: Vectors, rows: Integers, columns: Array, names: Labels) -> Any:
        """Return a trained copy, which predicts the `names` of these columns.

        Some classifiers take only class numbers, or refuse a class with a row or two.
        """
        if len(np.unique(columns)) < 2:
            return RenumberedClassifier(
                DummyClassifier().fit(rows, 0 * columns), names.array[columns[:1]]
            )
        try:
            return clone(self.estimator).fit(self.inputs(vectors[rows]), names.array[columns])
        except ValueError, TypeError:
            kept = np.bincount(columns)[columns] >= FEWEST_ROWS_OF_A_CLASS
            met, numbers = np.unique(columns[kept], return_inverse=True)
            model = clone(self.estimator).fit(self.inputs(vectors[rows[kept]]), numbers)
            return RenumberedClassifier(model, names.array[met])

    def member(self, vectors: Vectors, examples: Examples) -> Member | None:
        rows, columns, names = examples.rows, examples.columns, examples.names
        if not len(rows):
            return None

        def scores(trained: Integers, tested: Integers) -> Floats:
            model = self.fit(vectors, rows[trained], columns[trained], names)
            return self._scores(model, names, vectors[rows[tested]])

        score = partial(self._scores, self.fit(vectors, rows, columns, names), names)
        return Member(score, examples.cross_validated(scores, len(rows)), 1)

    def _scores(self, model: Any, names: Labels, view: RowView) -> Floats:
        inputs = self.inputs(view)
        is_pairwise = getattr(self.estimator, "decision_function_shape", "") == "ovo"
        if hasattr(self.estimator, "predict_proba") or (
            hasattr(self.estimator, "decision_function") and not is_pairwise
        ):
            return log_chances(np.nan_to_num(probabilities(model, inputs, names.array)))
        said = names.encode(model.predict(inputs), "The estimator's prediction")
        return log_chances(np.asarray(said[:, None] == np.arange(len(names)), np.float32))
