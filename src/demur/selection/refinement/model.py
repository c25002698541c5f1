"""The learnt pre-classifier and score: a function of one row, and of nothing else."""

from dataclasses import dataclass, replace

import numpy as np

from demur.inputs.arrays import Codes, Floats, kernel_form, round_to
from demur.inputs.top import find_top
from demur.selection.refinement.candidates import Candidates
from demur.selection.refinement.choice import Coefficients
from demur.selection.refinement.features import Features, RawRows
from demur.selection.refinement.transforms import Landmarks, Standard
from demur.selection.scoring import log_odds


@dataclass(frozen=True)
class ChoiceModel:
    """`standards` are those of the candidates' evidence, the row's evidence and its profile."""

    features: Features
    standards: tuple[Standard, Standard, Standard]
    landmarks: Landmarks | None
    coefficients: Coefficients

    @property
    def width(self) -> int:
        """About how many numbers are held for a row, beyond its own."""
        units, weights = self.coefficients.profile.shape
        return 150 + int(units if self.coefficients.has_few_units else weights)

    def __call__(self, rows: RawRows) -> tuple[Codes, Floats]:
        (of_evidence, of_row, of_profile), weights = self.standards, self.coefficients
        found, is_learnt = self.features(rows), weights.profile.shape[1] > 1
        profile = of_profile(found.profile) if is_learnt else found.profile[:, :0]
        found = design(found, of_row(found.row_evidence), profile)
        # The evidence's centre would add as much to every slot, and so change nothing.
        weights = weights._replace(evidence=weights.evidence * of_evidence.factor)
        logits = weights.logits(found, self.landmarks)
        label, odds = choose(found.codes, logits)
        # Machines differ in the last bit of a logarithm. That must not part tied rows.
        return label, round_to(odds, "float32")


def design(found: Candidates, row_evidence: Floats, profile: Floats) -> Candidates:
    """Put in these standardised features, each after a column of ones."""
    return replace(found, row_evidence=_after_ones(row_evidence), profile=_after_ones(profile))


def _after_ones(values: Floats) -> Floats:
    joined = np.empty((len(values), 1 + values.shape[1]), order="F")
    joined[:, 0], joined[:, 1:] = 1, values
    return joined


def choose(codes: Codes, logits: Floats) -> tuple[Codes, Floats]:
    """Return each row's likeliest label, and the log-odds that it is right."""
    slot, best = np.empty(len(codes), np.int32), np.empty(len(codes))
    find_top(kernel_form(np.where(codes >= 0, logits, -np.inf)), slot, best)
    return codes[np.arange(len(codes)), slot], log_odds(logits, slot)
