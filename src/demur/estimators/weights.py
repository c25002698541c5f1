"""Weights for covariate shift, estimated from unlabelled features."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.model_selection import StratifiedKFold

from demur.base.errors import InputError
from demur.base.levels import whole_number
from demur.base.text import Paragraphs, Summarised, counted, share
from demur.estimators.copies import find_sources
from demur.estimators.features import candidates
from demur.estimators.folds import cross_fit, draw_folds
from demur.estimators.models import Model, TrainingRows, probabilities, refuse_frozen
from demur.estimators.rows import ModelInput, pickable, row_count, stack
from demur.inputs.arrays import Floats, Integers

SOURCES = np.array([0, 1])  # the hold-out, the batch


@dataclass(frozen=True, repr=False)
class ShiftWeights(Summarised):
    """How much likelier each row is in the batch than in the hold-out.

    Attributes:
        holdout: A weight for each hold-out row. Their mean is 1.
        batch: A weight for each batch row, on the same scale.
    """

    holdout: Floats
    batch: Floats

    @property
    def effective_size(self) -> float:
        """(Σw)² / Σw²: the number of unweighted rows that the weighted hold-out is worth."""
        return float(self.holdout.sum() ** 2 / (self.holdout**2).sum())

    def paragraphs(self) -> Paragraphs:
        rows, size = len(self.holdout), self.effective_size
        return [
            f"Weighted to resemble the batch, the {counted(rows, 'hold-out row')} are worth about "
            f"{size:,.0f} ({share(size, rows)}).",
            "The weights are estimates. Coverage is guaranteed only with the true weights, and "
            "only if the labels depend on the features in the batch as they do in the hold-out.",
        ]


def estimate_weights(
    X_holdout: ModelInput,
    X_batch: ModelInput,
    classifier: Model | None = None,
    *,
    cv: int = 5,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> ShiftWeights:
    """Estimate the weights for weighted conformal prediction (Tibshirani et al. 2019).

    A classifier learns to tell the batch from the hold-out, and a row's weight is its odds of being
    in the batch. Each row gets them from a copy that did not train on it: on its own training rows,
    a flexible model would tell the two apart even with no shift.

    Args:
        X_holdout: Shape (hold-out rows, features), or any form that the classifier takes.
        X_batch: Shape (batch rows, features).
        classifier: Any scikit-learn classifier with `predict_proba`. By default, logistic
            regression on the features, the same with their squares, and boosted trees are tried,
            and the simplest that predicts as well as any is taken. It takes NaN and text.
        cv: The number of folds.
        random_state: The seed of the folds and trees.
        n_jobs: How many folds to train at once.

    Returns:
        The density ratios: `holdout` and `batch`, each with one a row.

    Raises:
        InputError: If either has fewer rows than folds, or the classifier gives no probabilities.

    References:
        Tibshirani, Barber, Candès and Ramdas (2019), "Conformal Prediction Under Covariate Shift".

    Examples:
        >>> import demur, numpy as np
        >>> rng = np.random.default_rng(0)
        >>> weights = demur.estimate_weights(rng.normal(0, 1, (500, 1)), rng.normal(1, 1, (500, 1)))
        >>> 100 < weights.effective_size < 300
        True
    """
    X_holdout, X_batch = pickable(X_holdout, "X_holdout"), pickable(X_batch, "X_batch")
    sizes = row_count(X_holdout), row_count(X_batch)
    if min(sizes) < whole_number(cv, "cv", 2):
        raise InputError(
            f"With {cv} folds, X_holdout and X_batch need {cv} rows each, but they have "
            f"{sizes[0]:,} and {sizes[1]:,}."
        )
    X, side = stack(X_holdout, X_batch), np.repeat(SOURCES, sizes)
    data = TrainingRows(X, side, units=find_sources(X, side))
    splitter = StratifiedKFold(cv, shuffle=True, random_state=random_state)
    folds = draw_folds(data, splitter, np.random.default_rng(random_state))
    tried = candidates(X, random_state) if classifier is None else [(classifier, X)]
    found = [_chances(model, replace(data, X=own), folds, n_jobs) for model, own in tried]
    chances = found[_simplest_of_the_best(np.array(found), side)]
    odds = chances / (1 - chances)
    odds /= odds[: sizes[0]].mean()
    return ShiftWeights(odds[: sizes[0]], odds[sizes[0] :])


def _chances(
    classifier: Model, data: TrainingRows, folds: list[Integers], n_jobs: int | None
) -> Floats:
    """Return each row's probability of being the batch's, from a model that lacks the row."""
    refuse_frozen(classifier, "estimate_weights", "Pass an untrained classifier.")
    if not hasattr(classifier, "predict_proba"):
        raise InputError(
            f"Weights need probabilities, and {type(classifier).__name__} has no predict_proba.",
            "Wrap it in CalibratedClassifierCV.",
        )
    chances = cross_fit(classifier, data, folds, partial(probabilities, classes=SOURCES), n_jobs)[1]
    chances = chances[:, 1].astype(np.float64)
    if np.isnan(chances).any():
        raise InputError(f"{type(classifier).__name__} gave NaN as the probability of some rows.")
    # These rows cannot show that anything is certain, and a weight must be finite.
    return np.clip(chances, 0.5 / len(data), 1 - 0.5 / len(data))


def _simplest_of_the_best(chances: Floats, side: Integers) -> int:
    """Return the first of models × rows whose log loss is within a standard error of the least."""
    losses = -np.log(np.where(side, chances, 1 - chances))
    excess = losses - losses[losses.mean(axis=1).argmin()]
    return int(np.argmax(excess.mean(axis=1) <= excess.std(axis=1) / np.sqrt(len(side))))
