"""A logistic model of whether a row's label is right."""

from dataclasses import dataclass

import numpy as np

from demur.core.arrays import Floats, Mask, round_to

PENALTY = 5.0


@dataclass(frozen=True)
class Judge:
    centre: Floats
    weights: Floats

    @classmethod
    def learn(cls, features: Floats, right: Mask) -> "Judge":
        known = np.ma.masked_invalid(features)
        centre, spread = known.mean(axis=0).filled(0), known.std(axis=0).filled(0) + 1e-9
        design = np.c_[((known - centre) / spread).filled(0), np.ones(len(right))]
        weights = np.zeros(design.shape[1])
        for _ in range(8):
            chance = (1 + np.tanh(design @ weights / 2)) / 2
            curvature = (design.T * chance * (1 - chance)) @ design + PENALTY * np.eye(len(weights))
            weights += np.linalg.solve(curvature, design.T @ (right - chance) - PENALTY * weights)
        return cls(centre, weights[:-1] / spread)

    def score(self, features: Floats) -> Floats:
        total = np.zeros(len(features))
        for column, centre, weight in zip(features.T, self.centre, self.weights, strict=True):
            total += weight * np.where(np.isfinite(column), column - centre, 0)
        return round_to(total, "float32")
