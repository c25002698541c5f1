"""Telling when a model is plain least squares or ridge, whose refits have a closed form."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.utils.validation import validate_data

from demur.base.errors import warn
from demur.estimators.models import TrainingRows
from demur.inputs.arrays import Floats, as_numbers
from demur.intervals.ridge import RidgeFit

DIRECT_SOLVERS = ("auto", "cholesky", "svd")
MOST_VALUES_TO_DENSIFY = 1 << 24


def closed_form(trained: Any, data: TrainingRows) -> RidgeFit | None:
    """Return the closed form of a model that was trained on `data`, if it has one."""
    params = data.params["estimator"]
    weights = params.get("sample_weight")
    if (
        type(trained) not in (LinearRegression, Ridge)  # a subclass may fit in its own way
        or trained.positive
        or getattr(trained, "solver", "auto") not in DIRECT_SOLVERS
        or params.keys() - {"sample_weight"}
        or (sparse.issparse(data.X) and np.prod(data.X.shape) > MOST_VALUES_TO_DENSIFY)
    ):
        return None
    X, penalty = linear_features(trained, data.X), float(np.ravel(getattr(trained, "alpha", 0))[0])
    weights = None if weights is None else as_numbers(weights, "sample_weight")
    fit = RidgeFit.of(X, data.y, penalty, trained.fit_intercept, weights)
    if (kept := getattr(trained, "rank_", fit.rank)) < fit.rank:
        warn(
            f"LinearRegression kept {kept} of the {fit.rank} directions of X, as its features "
            "differ greatly in size or nearly repeat. That is not least squares, so it is "
            "trained again and again, which is slow. Scale X first, or use Ridge."
        )
        return None
    return fit


def linear_features(trained: object, X: object) -> Floats:
    """Check X as the model itself would."""
    checked = validate_data(trained, X, reset=False, accept_sparse="csr", dtype=np.float64)
    return np.asarray(checked.toarray() if sparse.issparse(checked) else checked)
