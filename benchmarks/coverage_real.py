"""Coverage on real data: `python -m benchmarks.coverage_real --data FOLDER`.

First each score on six models' outputs, then the covariate shift of Tibshirani et al. (2019).
"""

import warnings

import numpy as np

from benchmarks.real_scores import LEVELS, data_folder, splits
from demur import IntervalPredictor, SetPredictor, estimate_weights, metrics

ALPHA = 0.1
SPLITS, TRIALS = 20, 1000
METHODS = ["lac", "aps", "raps", "saps", "margin", "top_k"]


def sets(folder):
    exact = {"randomize": True, "allow_empty": True}
    for title, options in (("defaults", {}), ("randomize, allow_empty", exact)):
        print(f"\n| {title} | {' | '.join(METHODS)} |\n{'|---' * 7}|")
        for name in LEVELS:
            found = []
            for holdout, y, batch, truth in splits(folder, name, SPLITS):
                predictors = (SetPredictor(holdout, y, method=m, **options) for m in METHODS)
                results = [predictor.predict(batch, ALPHA) for predictor in predictors]
                found.append([(metrics.coverage(truth, r), metrics.mean_size(r)) for r in results])
            cells = [f"{share:.1%}, {size:.2f}" for share, size in np.mean(found, axis=0)]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


def airfoil_trial(X, y, random):
    """Return the coverage and median width with no shift, and shifted with each kind of weight."""
    train, held, test = np.split(random.permutation(len(y)), [len(y) // 4, len(y) // 2])
    design = np.column_stack([np.ones(len(y)), X])
    predictions = design @ np.linalg.lstsq(design[train], y[train])[0]
    tilt = np.exp(X[:, 4] - X[:, 0])
    shifted = random.choice(test, len(test) // 4, p=tilt[test] / tilt[test].sum())
    estimated = estimate_weights(X[held], X[shifted])
    for rows, weights, own in (
        (test, None, None),
        (shifted, None, None),
        (shifted, tilt[held], tilt[shifted]),
        (shifted, estimated.holdout, estimated.batch),
    ):
        predictor = IntervalPredictor(predictions[held], y[held], weights=weights)
        found = predictor.predict(predictions[rows], ALPHA, weights=own, allow_shift=True)
        yield metrics.coverage(y[rows], found), np.median(found.widths)


def airfoil(folder):
    table = np.genfromtxt(next((folder / "tables").glob("airfoil*")), delimiter=",", skip_header=1)
    X, y = table[:, :-1], table[:, -1]
    X[:, [0, 4]] = np.log(X[:, [0, 4]])  # frequency and suction
    random = np.random.default_rng(0)
    warnings.simplefilter("ignore")  # a few rows outweigh the hold-out
    trials = np.array([list(airfoil_trial(X, y, random)) for _ in range(TRIALS)])
    print("\n| airfoil | coverage | median width |\n|---|---|---|")
    titles = ("no shift", "shifted, no weights", "true weights", "estimated weights")
    for title, found in zip(titles, trials.transpose(1, 2, 0), strict=True):
        shares, widths = found[0], found[1][np.isfinite(found[1])]
        cells = (f"{v.mean():.3f} ± {v.std() / len(v) ** 0.5:.3f}" for v in (shares, widths))
        print(f"| {title} | {' | '.join(cells)} | {TRIALS - len(widths)} infinite")


if __name__ == "__main__":
    data = data_folder(__doc__)
    sets(data)
    airfoil(data)
