import numpy as np

import demur


def test_exact_predictions_with_a_scale_of_zero_leave_the_threshold_finite():
    scale = np.resize([0.0, 1.0], 100)
    predictor = demur.IntervalPredictor(np.zeros(100), 2 * scale, scale=scale)
    found = predictor.predict([0, 0], 0.1, scale=[0, 1])
    assert (found.lower.tolist(), found.upper.tolist()) == ([0, -2], [0, 2])
