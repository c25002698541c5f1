"""The learnt pre-classifier and score: a function of one row, and of nothing else."""

from dataclasses import dataclass, replace

import numpy as np

from demur.inputs.arrays import Codes, Floats, round_to
from demur.selection.refinement.candidates import Candidates
from demur.selection.refinement.choice import Weights
from demur.selection.refinement.features import Reader, Rows
from demur.selection.refinement.landmarks import Landmarks
from demur.selection.refinement.scales import Standard
from demur.selection.scoring import log_odds


@dataclass(frozen=True)
class Design:
    """Standardises what a reader found. Sureness and profile get a first column of ones."""

    evidence: Standard
    sureness: Standard
    profile: Standard
    landmarks: Landmarks | None

    def __call__(self, found: Candidates) -> Candidates:
        ones = np.ones((len(found.codes), 1))
        profile = np.ascontiguousarray(self.profile(found.profile))
        likeness = [] if self.landmarks is None else [self.landmarks(profile)]
        # In any other layout a kernel would be compiled anew, and might sum in another order.
        return replace(
            found,
            evidence=np.ascontiguousarray(self.evidence(found.evidence)),
            sureness=np.ascontiguousarray(np.hstack([ones, self.sureness(found.sureness)])),
            profile=np.ascontiguousarray(np.hstack([ones, profile, *likeness])),
        )


@dataclass(frozen=True)
class Model:
    reader: Reader
    design: Design
    weights: Weights

    @property
    def width(self) -> int:
        """About how many numbers are worked out for a row, beyond its own."""
        return 200 + int(self.weights.profile.shape[1])

    def __call__(self, rows: Rows) -> tuple[Codes, Floats]:
        found = self.design(self.reader(rows))
        label, odds = choose(found.codes, self.weights.logits(found, np.arange(len(found.codes))))
        # Machines differ in the last bit of a logarithm. That must not part tied rows.
        return label, round_to(odds, "float32")


def choose(codes: Codes, logits: Floats) -> tuple[Codes, Floats]:
    """Return each row's likeliest label, and the log-odds that it is right."""
    slot = np.where(codes >= 0, logits, -np.inf).argmax(axis=1).astype(np.int32)
    return codes[np.arange(len(codes)), slot], log_odds(logits, slot)
