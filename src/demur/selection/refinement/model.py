"""The learnt pre-classifier and score: a function of one row, and of nothing else."""

from dataclasses import dataclass, replace

import numpy as np

from demur.inputs.arrays import Codes, Floats, kernel_form, round_to
from demur.inputs.top import find_top
from demur.selection.refinement.candidates import Candidates
from demur.selection.refinement.choice import Coefficients, add_by_unit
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
        found, landmarks = self.features(rows), self.landmarks
        is_learnt = weights.profile.shape[1] > 1
        profile = of_profile(found.profile) if is_learnt else found.profile[:, :0]
        # With few units the likeness to landmarks is weighed apart, and never held whole.
        apart = landmarks if weights.has_few_units else None
        found = design(found, of_row(found.row_evidence), profile, None if apart else landmarks)
        held, curved = np.hsplit(weights.profile, [found.profile.shape[1]])
        # The evidence's centre would add as much to every slot, and so change nothing.
        scaled = weights.evidence * of_evidence.factor
        logits = Coefficients(scaled, weights.row_evidence, held).logits(found)
        if apart:
            add_by_unit(logits, apart.weighed(profile, curved), found.units)
        label, odds = choose(found.codes, logits)
        # Machines differ in the last bit of a logarithm. That must not part tied rows.
        return label, round_to(odds, "float32")


def design(
    found: Candidates, row_evidence: Floats, profile: Floats, landmarks: Landmarks | None
) -> Candidates:
    """Put in standardised features, after a column of ones, and the likeness to any landmarks."""
    ones = np.ones((1, len(found.codes)))
    likeness = [] if landmarks is None else [landmarks(profile).T]
    return replace(
        found,
        units=np.asfortranarray(found.units),
        row_evidence=np.vstack([ones, row_evidence.T]).T,
        profile=np.vstack([ones, np.ascontiguousarray(profile.T), *likeness]).T,
    )


def choose(codes: Codes, logits: Floats) -> tuple[Codes, Floats]:
    """Return each row's likeliest label, and the log-odds that it is right."""
    slot, best = np.empty(len(codes), np.int32), np.empty(len(codes))
    find_top(kernel_form(np.where(codes >= 0, logits, -np.inf)), slot, best)
    return codes[np.arange(len(codes)), slot], log_odds(logits, slot)
