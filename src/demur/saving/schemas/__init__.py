"""Version 2 of all that demur saves: in JSON files, in pickles, and beside decisions.

These fields are the format, whatever the classes that they are read into. To change one, raise
VERSION and add a migration.
"""

lazy from demur.saving.schemas.conformal import (
    BoxPredictor,
    DistributionPredictor,
    IntervalPredictor,
    MultiLabelPredictor,
    RiskController,
    SetPredictor,
    VennAbers,
)
lazy from demur.saving.schemas.estimators import Estimator, Window
lazy from demur.saving.schemas.selection import Cascade, Flagger, FlagRule, Rule, Selector
lazy from demur.saving.schemas.sequences import (
    ForecastIntervals,
    Monitor,
    OnlineIntervals,
    OnlineSets,
    Tracker,
)
lazy from demur.saving.schemas.tables import AnswerSample, ColumnRoles, Sidecar

VERSION = 2

__all__ = [
    "VERSION",
    "AnswerSample",
    "BoxPredictor",
    "Cascade",
    "ColumnRoles",
    "DistributionPredictor",
    "Estimator",
    "FlagRule",
    "Flagger",
    "ForecastIntervals",
    "IntervalPredictor",
    "Monitor",
    "MultiLabelPredictor",
    "OnlineIntervals",
    "OnlineSets",
    "RiskController",
    "Rule",
    "Selector",
    "SetPredictor",
    "Sidecar",
    "Tracker",
    "VennAbers",
    "Window",
]
