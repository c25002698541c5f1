"""The learnt pre-classifier and score: a function of one row, and of nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from demur.inputs.arrays import Codes, Floats, round_to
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
        """About how many numbers are worked out for a row, beyond its own."""
        return 200 + int(self.coefficients.profile.shape[1])

    def __call__(self, rows: RawRows) -> tuple[Codes, Floats]:
        found = design(self.features(rows), self.standards, self.landmarks)
        logits = self.coefficients.logits(found, np.arange(len(found.codes)))
        label, odds = choose(found.codes, logits)
        # Machines differ in the last bit of a logarithm. That must not part tied rows.
        return label, round_to(odds, "float32")


def design(
    found: Candidates, standards: Sequence[Standard], landmarks: Landmarks | None
) -> Candidates:
    """Standardise the features. The row's evidence and profile get a first column of ones."""
    ones, (of_evidence, of_row, of_profile) = np.ones((len(found.codes), 1)), standards
    profile = np.ascontiguousarray(of_profile(found.profile))
    likeness = [] if landmarks is None else [landmarks(profile)]
    # In any other layout a kernel would be compiled anew, and might sum in another order.
    return replace(
        found,
        evidence=np.ascontiguousarray(of_evidence(found.evidence)),
        row_evidence=np.ascontiguousarray(np.hstack([ones, of_row(found.row_evidence)])),
        profile=np.ascontiguousarray(np.hstack([ones, profile, *likeness])),
    )


def choose(codes: Codes, logits: Floats) -> tuple[Codes, Floats]:
    """Return each row's likeliest label, and the log-odds that it is right."""
    slot = np.where(codes >= 0, logits, -np.inf).argmax(axis=1).astype(np.int32)
    return codes[np.arange(len(codes)), slot], log_odds(logits, slot)
