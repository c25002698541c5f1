"""Time structured sets, boxes and distributions: `python -m benchmarks.richer_speed [SECTION…]`."""

from functools import partial

import numpy as np
from crepes import ConformalPredictiveSystem, ConformalRegressor

import demur
from benchmarks.simulated import simulated_predictions, simulated_probabilities
from benchmarks.timing import compare, run
from demur.sets import Hierarchy

ALPHA = 0.1


def structured():
    """No peer has a score for ranges or for nodes."""
    for rows, classes in ((2_000_000, 10), (25_000, 1000)):
        holdout = simulated_probabilities(20_000, classes, 4, 0)
        batch = simulated_probabilities(rows, classes, 4, 1)[0]
        tree = {f"branch {first}": range(first, first + 5) for first in range(0, classes, 5)}
        for title, method in (("ranges", "ordinal"), ("nodes", Hierarchy(tree))):
            predictor = demur.SetPredictor(*holdout, method=method)
            compare(f"{title}, {rows:,} × {classes:,}", partial(predictor.predict, batch, ALPHA))


def multi_label():
    from mapie.risk_control import MultiLabelClassificationController

    random = np.random.default_rng(0)
    holdout, batch = random.random((20_000, 50)) ** 8, random.random((400_000, 50)) ** 8
    y = (random.random(holdout.shape) < holdout) | (holdout == holdout.max(axis=1, keepdims=True))

    def theirs(rows):
        controller = MultiLabelClassificationController(lambda X: X, method="crc")
        return controller.calibrate(holdout[:rows], y[:rows].astype(int))

    ours = partial(demur.MultiLabelPredictor, holdout, y, control="share")
    compare("calibrate multi-label sets, 20,000 × 50", ours, MAPIE=(partial(theirs, 100), 200))
    compare(
        "multi-label sets, 400,000 × 50",
        partial(ours().predict, batch, ALPHA),
        MAPIE=partial(theirs(100).predict, batch),
    )
    grid = np.linspace(1, 0, 100)
    losses = np.column_stack([(y & (holdout < t)).sum(axis=1) / y.sum(axis=1) for t in grid])
    compare(
        "risk control, 20,000 × 100 losses",
        lambda: demur.RiskController(losses, grid).choose(ALPHA),
    )


def boxes():
    random = np.random.default_rng(0)
    (held, y), batch = random.normal(size=(2, 20_000, 5)), random.normal(size=(400_000, 5))
    each = [ConformalRegressor().fit(errors) for errors in (y - held).T]

    def bonferroni():
        pairs = zip(each, batch.T, strict=True)
        return [one.predict_int(column, confidence=1 - ALPHA / 5) for one, column in pairs]

    ours = partial(demur.BoxPredictor(held, y).predict, batch, ALPHA)
    compare("boxes, 400,000 × 5, beside Bonferroni's", ours, crepes=bonferroni)


def distributions():
    (held, y, held_scale, _), (batch, truth, scale, _) = (
        simulated_predictions(2000, 0),
        simulated_predictions(1_000_000, 1),
    )
    ours = demur.DistributionPredictor(held, y, scale=held_scale)
    theirs = ConformalPredictiveSystem().fit(y - held, held_scale)
    predict, few = partial(ours.predict, batch, scale=scale), slice(5000)
    compare(
        "three quantiles, 1,000,000 rows",
        lambda: predict().quantile([0.1, 0.5, 0.9]),
        crepes=partial(theirs.predict_percentiles, batch, scale, higher_percentiles=[10, 50, 90]),
    )
    probability = partial(theirs.predict_p, batch[few], truth[few], scale[few], smoothing=False)
    compare("P(y ≤ t), 1,000,000 rows", lambda: predict().cdf(truth), crepes=(probability, 200))
    score = partial(theirs.evaluate, batch[few], truth[few], scale[few], metrics=["CRPS"])
    compare("CRPS, 1,000,000 rows", lambda: predict().crps(truth), crepes=(score, 200))


def box_widths():
    print("\n| correlation | 2 targets | 5 targets | 20 targets |\n|---|---|---|---|")
    random = np.random.default_rng(0)

    def trial(correlation, targets):
        shared, own = random.normal(size=(6000, 1)), random.normal(size=(6000, targets))
        held, new = np.split(correlation**0.5 * shared + (1 - correlation) ** 0.5 * own, [2000])
        found = demur.BoxPredictor(0 * held, held).predict(0 * new, ALPHA)
        alone = (demur.IntervalPredictor(0 * errors, errors) for errors in held.T)
        bonferroni = [one.predict([0], ALPHA / targets).upper[0] for one in alone]
        return np.mean(found.upper[0] / bonferroni), demur.metrics.coverage(new, found)

    for correlation in (0, 0.5, 0.9):
        means = (np.mean([trial(correlation, d) for _ in range(50)], axis=0) for d in (2, 5, 20))
        print(f"| {correlation} | {' | '.join(f'{w:.0%}, {c:.1%}' for w, c in means)} |")


if __name__ == "__main__":
    run(structured, multi_label, boxes, distributions, box_widths)
