"""Sets of labels that hold the true one at a chosen rate."""

from demur.sets.hierarchy import Hierarchy, NodeSets
from demur.sets.multilabel import MultiLabelPredictor, MultiLabelSets
from demur.sets.ordinal import GradeRanges, Ordinal
from demur.sets.predictor import SetPredictor
from demur.sets.result import PredictionSets
from demur.sets.risk import RiskChoice, RiskController
from demur.sets.scores import APS, LAC, RAPS, SAPS, Margin, TopK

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
