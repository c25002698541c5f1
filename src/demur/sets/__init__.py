"""Sets of labels that hold the true one at a chosen rate."""

# Not lazy: a score is known by its name, as in a saved rule, only once its class is defined.
from demur.sets.hierarchy import Hierarchy, NodeSets
from demur.sets.ordinal import GradeRanges, Ordinal
lazy from demur.sets.multilabel import MultiLabelPredictor, MultiLabelSets
lazy from demur.sets.predictor import SetPredictor
lazy from demur.sets.result import PredictionSets
lazy from demur.sets.risk import RiskChoice, RiskController
lazy from demur.sets.scores import APS, LAC, RAPS, SAPS, Margin, TopK

__all__ = [
    "APS",
    "LAC",
    "RAPS",
    "SAPS",
    "GradeRanges",
    "Hierarchy",
    "Margin",
    "MultiLabelPredictor",
    "MultiLabelSets",
    "NodeSets",
    "Ordinal",
    "PredictionSets",
    "RiskChoice",
    "RiskController",
    "SetPredictor",
    "TopK",
]
