"""The few labels that each row might be given, and what the model's outputs say of each."""

from dataclasses import dataclass

import numpy as np

from demur.base.kernels import kernel
from demur.inputs.arrays import Codes, Floats
from demur.selection.refinement.transforms import Standard, Stretch

MOST_FROM_MATRIX = 12
MOST_FROM_LABEL = 4
# A wider matrix gives too many weights, classes × classes, for any hold-out to settle.
WIDEST_PROFILE = 256
# A true label is a candidate for a predicted one that it went with this often.
FEWEST_CONFUSIONS = 3
# A logit this far under the best is a mask, such as −1e9, and no measurement.
_MASKED = 5e3


@dataclass(frozen=True)
class Candidates:
    """Rows × slots. The first slot is the model's own label, and the last is "none of these".

    Attributes:
        codes: The class in each slot, or −1.
        units: Which of the learnt weight vectors each slot has, or −1.
        offsets: What each slot's logit starts from.
        evidence: Numbers about each slot. The first of them gives the model's own ranking.
        row_evidence: Numbers about the row that mean the same whichever class is predicted.
        profile: Numbers about the row that mean something different for each class.
    """

    codes: Codes
    units: Codes
    offsets: Floats
    evidence: Floats
    row_evidence: Floats
    profile: Floats


@dataclass(frozen=True)
class FromMatrix:
    """Reads a matrix as each class's gap under the row's best, in logs if no score is negative.

    Gaps stop at `widest`, which also stands for a probability of 0 or a logit of −∞. `best`
    reads the row's best score itself.
    """

    takes_logs: bool
    widest: float
    best: Stretch

    @classmethod
    def learn(cls, scores: Floats, logits: bool) -> FromMatrix:
        takes_logs = not logits and not (scores < 0).any()
        levels = _levels(scores, takes_logs)
        with np.errstate(invalid="ignore"):
            gaps = levels.max(axis=1, keepdims=True) - levels
        gaps = gaps[(gaps > 0) & (gaps < (_MASKED if logits else np.inf))]
        widest = 1.25 * float(np.quantile(gaps, 0.999)) if len(gaps) else 1.0
        return cls(takes_logs, widest, Stretch.learn(scores.max(axis=1, keepdims=True)))

    def __call__(self, scores: Floats, predicted: Codes) -> Candidates:
        rows, width = scores.shape
        slots = min(width, MOST_FROM_MATRIX) + 1
        codes, gaps = np.empty((rows, slots), np.int32), np.empty((rows, slots))
        all_gaps, moments = _levels(scores, self.takes_logs), np.empty((rows, 4))
        _find_nearest(all_gaps, predicted, self.widest, codes, gaps, moments)
        best = scores[np.arange(rows), np.where(gaps[:, 0] == 0, codes[:, 0], codes[:, 1])]
        mean, spread, norm, lead = moments.T
        odds = np.exp(-gaps)
        evidence = [gaps, np.sqrt(gaps), odds, gaps / spread[:, None], gaps == self.widest]
        row_evidence = [self.best(best[:, None])[:, 0], lead, mean, mean / spread, mean / norm]
        profile = all_gaps - mean[:, None] if width <= WIDEST_PROFILE else np.empty((rows, 0))
        signals = np.stack(evidence, -1), np.stack(row_evidence, -1), profile
        return Candidates(codes, codes, np.zeros(gaps.shape), *signals)


def _levels(scores: Floats, takes_logs: bool) -> Floats:
    if not takes_logs:
        return scores.copy()
    levels = np.maximum(scores, 0)
    with np.errstate(divide="ignore"):
        return np.log(levels, out=levels)


@kernel(seconds_a_value=1.0, fastmath={"reassoc", "nsz"})
def _find_nearest(
    levels: Floats, predicted: Codes, widest: float, codes: Codes, gaps: Floats, moments: Floats
) -> None:
    """Turn levels into gaps, and fill the slots. The last takes the nearest gap that is left."""
    width, last = levels.shape[1], codes.shape[1] - 1
    for row in range(len(levels)):
        line, own = levels[row], max(predicted[row], 0)
        best, mean, second, fourth = -np.inf, 0.0, 0.0, 0.0
        for column in range(width):
            best = line[column] if line[column] > best else best
        for column in range(width):
            gap = best - line[column]
            line[column] = 0.0 if line[column] == best else gap if gap < widest else widest
            mean += line[column]
        mean /= width
        for column in range(width):
            square = (line[column] - mean) ** 2
            second, fourth = second + square, fourth + square * square

        gaps[row] = np.inf
        for column in range(width):
            if line[column] < gaps[row, last] and column != own:
                slot = last
                while slot > 1 and line[column] < gaps[row, slot - 1]:
                    gaps[row, slot], codes[row, slot] = gaps[row, slot - 1], codes[row, slot - 1]
                    slot -= 1
                gaps[row, slot], codes[row, slot] = line[column], column
        gaps[row, 0], codes[row, 0] = line[own], own
        gaps[row, last], codes[row, last] = min(gaps[row, last], widest), -1

        least = widest / 1000  # so that a row of equal scores divides by something
        moments[row, 0], moments[row, 3] = mean, gaps[row, 1] - gaps[row, 0]
        moments[row, 1] = np.sqrt(second / width) + least
        moments[row, 2] = np.sqrt(np.sqrt(fourth / width)) + least


@dataclass(frozen=True)
class FromLabel:
    """Reads a label and a confidence. The label's rivals are what it often turned out to be.

    `rivals` has a row for each of the `known` labels, those predicted in the rows learnt from,
    and a last one for any other, whether or not a calibration row has it. `offsets` divides the
    chance of being wrong among the rivals and "none of these", in logs.
    """

    confidence: Stretch
    standard: Standard
    known: Codes
    rivals: Codes
    offsets: Floats

    @classmethod
    def learn(cls, scores: Floats, predicted: Codes, truth: Codes) -> FromLabel:
        known, place = np.unique(predicted, return_inverse=True)
        confusions = np.c_[place, truth][truth != predicted]
        pairs, times = np.unique(confusions, axis=0, return_counts=True)
        rivals = np.full((len(known) + 1, MOST_FROM_LABEL + 1), -1, np.int32)
        errors = np.zeros(rivals.shape)
        errors[:, -1] = 1
        for pair in np.argsort(-times, kind="stable"):
            label, rival = pairs[pair]
            slot = -1
            if rival >= 0 and times[pair] >= FEWEST_CONFUSIONS:
                slot = 1 + int((rivals[label] >= 0).sum())
                rivals[label, slot] = rival if slot < MOST_FROM_LABEL else -1
            errors[label, slot] += times[pair]
        shares = errors / errors.sum(axis=1, keepdims=True)
        shares[:, 0] = 1
        offsets = np.log(shares, out=np.full(shares.shape, -_MASKED), where=shares > 0)
        confidence = Stretch.learn(scores)
        return cls(confidence, Standard.learn(confidence(scores)), known, rivals, offsets)

    def __call__(self, scores: Floats, predicted: Codes) -> Candidates:
        place, slots = position_in(self.known, predicted), np.arange(MOST_FROM_LABEL + 1)
        codes = self.rivals[place]
        codes[:, 0] = predicted
        units = place[:, None] * MOST_FROM_LABEL + slots
        units = np.where((codes >= 0) & (place[:, None] >= 0), units, -1).astype(np.int32)
        confidence = self.standard(self.confidence(scores))
        evidence = (confidence * (slots > 0))[:, :, None]
        return Candidates(codes, units, self.offsets[place], evidence, scores[:, :0], confidence)


def position_in(known: Codes, codes: Codes) -> Codes:
    """Return where each code stands in a sorted list that is not empty, or −1."""
    place = np.minimum(np.searchsorted(known, codes), len(known) - 1).astype(np.int32)
    return np.where(known[place] == codes, place, np.int32(-1))
