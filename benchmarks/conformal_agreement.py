"""Check that demur and its peers give the same answers where the peers are right.

Run `python -m benchmarks.conformal_agreement`. It stops at the first difference.
"""

import numpy as np
from crepes import ConformalClassifier, ConformalRegressor

from benchmarks.peers import crepes_sets, mapie_intervals, mapie_sets, torchcp_sets
from benchmarks.simulated import bands, simulated_predictions, simulated_probabilities
from demur import IntervalPredictor, SetPredictor

# (1 − alpha)(n + 1) is far from a whole number here, so the peers' float ranks are right too.
ALPHA, ROWS = 0.1, 5004


def same(title, ours, theirs):
    np.testing.assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), atol=1e-9)
    print(f"same: {title}")


def sets():
    holdout, y = simulated_probabilities(ROWS, 10, 2, 0)
    holdout, batch = holdout.astype(float), simulated_probabilities(500, 10, 2, 1)[0].astype(float)

    def mask(**options):
        return SetPredictor(holdout, y, allow_empty=True, **options).predict(batch, ALPHA).mask

    same("LAC, crepes", mask(), crepes_sets(holdout, y, ALPHA)(batch))
    same("LAC, MAPIE", mask(), mapie_sets("lac", holdout, y, ALPHA)(batch))
    for method in ("lac", "margin", "top_k"):
        theirs = torchcp_sets(method, holdout, y, ALPHA)(batch)
        same(f"{method}, TorchCP", mask(method=method), theirs)
    theirs = torchcp_sets("lac", holdout, y, ALPHA, by="class")(batch)
    same("LAC by class, TorchCP", mask(by="class"), theirs)
    crepes = ConformalClassifier().fit(1 - holdout[np.arange(ROWS), y])
    theirs = crepes.predict_p(1 - batch, smoothing=False)
    same("p-values, crepes", SetPredictor(holdout, y).p_values(batch), theirs)


def intervals():
    (held, y, held_scale, _), (batch, _, scale, _) = (
        simulated_predictions(ROWS, 0),
        simulated_predictions(500, 1),
    )
    held_segments, segments = np.arange(ROWS) % 4, np.arange(500) % 4

    def bounds(predictor, *arguments, **options):
        return predictor.predict(*arguments, ALPHA, **options).to_frame().to_numpy()

    plain = bounds(IntervalPredictor(held, y), batch)
    same("residuals, MAPIE", plain, mapie_intervals(held[:, None], y, ALPHA)(batch[:, None]))
    theirs = ConformalRegressor().fit(y - held).predict_int(batch, confidence=1 - ALPHA)
    same("residuals, crepes", plain, theirs)
    ours = IntervalPredictor(held, y, scale=held_scale, segments=held_segments)
    crepes = ConformalRegressor().fit(y - held, held_scale, held_segments)
    theirs = crepes.predict_int(batch, scale, segments, confidence=1 - ALPHA)
    same("scale and segments, crepes", bounds(ours, batch, scale=scale, segments=segments), theirs)
    held, batch = bands(held, held_scale), bands(batch, scale)
    theirs = mapie_intervals(held, y, ALPHA)(batch)
    same("CQR, MAPIE", bounds(IntervalPredictor(held[:, :2], y), batch[:, :2]), theirs)


if __name__ == "__main__":
    sets()
    intervals()
