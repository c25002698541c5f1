"""The chance that a label is wrong, as a logistic curve that starts from a belief."""

from collections.abc import Sequence

import numpy as np
lazy from scipy.optimize import minimize
lazy from scipy.special import expit, logit

from demur.inputs.arrays import Codes, Floats, Mask
from demur.labelling.ledger import Ledger

# Each round counts this much less than the next, as the model that it tested is older.
FADING = 0.6


def fit_logistic(
    signals: Floats,
    is_wrong: Mask,
    priors: Sequence[tuple[float, float]],
    weights: Floats | float = 1.0,
) -> Floats:
    """Return the likeliest coefficients, under normal priors, each a mean and a deviation.

    scikit-learn's can only start from zero, and a first round may hold no error at all.
    """
    start, scale = np.array(priors, float).T

    def loss(step: Floats) -> tuple[float, Floats]:
        odds = signals @ (start + scale * step)
        misfit = np.sum(weights * (np.logaddexp(0, odds) - is_wrong * odds))
        slope = scale * (signals.T @ (weights * (expit(odds) - is_wrong)))
        return misfit + step @ step / 2, slope + step

    return np.asarray(start + scale * minimize(loss, 0 * start, jac=True, method="L-BFGS-B").x)


def recalibrated(risk: Floats, ledger: Ledger, label: Codes) -> Floats:
    """Correct the learner's risks by how its earlier ones fared, on rows that `label` has.

    Its own are fitted on the labelled rows, each left out in turn. Those were chosen for being
    hard, so they make the others look riskier than they are.
    """
    tested = [
        each for each in ledger.rounds if each.phase != "audit" and (each.suggested >= 0).all()
    ]
    if not tested:
        return risk
    rows, suggested, earlier = (
        np.concatenate([getattr(each, name) for each in tested])
        for name in ("rows", "suggested", "risk")
    )
    weights = np.repeat(FADING ** np.arange(len(tested))[::-1], [len(each.rows) for each in tested])
    is_wrong = ledger.is_error(label[rows], suggested)
    fitted = fit_logistic(
        _signals(earlier), is_wrong, [(0, 0.3), (1.1, 0.25)], weights * (label[rows] >= 0)
    )
    return np.asarray(expit(_signals(risk) @ [fitted[0], max(fitted[1], 0.1)]))


def _signals(risk: Floats) -> Floats:
    return np.column_stack(
        [np.ones(len(risk)), logit(np.clip(risk.astype(float), 1e-30, 1 - 1e-7))]
    )
