"""Sets of labels that hold the true one at a chosen rate."""

from demur.sets.predictor import SetPredictor
from demur.sets.result import PredictionSets
from demur.sets.scores import APS, LAC, RAPS, SAPS, Margin, TopK

__all__ = ["APS", "LAC", "RAPS", "SAPS", "Margin", "PredictionSets", "SetPredictor", "TopK"]
