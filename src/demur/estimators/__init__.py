"""scikit-learn estimators that train a model and calibrate it."""
