"""scikit-learn estimators that train a model and calibrate it."""

from demur.estimators.cross import BootstrapConformalRegressor, CrossConformalRegressor
from demur.estimators.cross_sets import CrossConformalClassifier
from demur.estimators.enbpi import EnbPIRegressor
from demur.estimators.full import FullConformalRegressor
from demur.estimators.full_sets import FullConformalClassifier
from demur.estimators.quantile import QuantileConformalRegressor
from demur.estimators.selective import SelectiveClassifier
from demur.estimators.split import SplitConformalClassifier, SplitConformalRegressor

__all__ = [
    "BootstrapConformalRegressor",
    "CrossConformalClassifier",
    "CrossConformalRegressor",
    "EnbPIRegressor",
    "FullConformalClassifier",
    "FullConformalRegressor",
    "QuantileConformalRegressor",
    "SelectiveClassifier",
    "SplitConformalClassifier",
    "SplitConformalRegressor",
]
