"""The few labels that each row might be given, and what the model's outputs say of each."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from demur.base.kernels import kernel
from demur.base.lanes import count, each, each_sliced, either, larger, smaller
from demur.inputs.arrays import Codes, Floats, Integers
from demur.selection.refinement.transforms import Standard, Stretch, take_logs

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

    Arrays are best in Fortran order, in which NumPy and the kernels run along the many rows.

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

    @cached_property
    def places(self) -> Integers:
        """Slots × rows, as flat places in units × rows, whose first line is for no unit."""
        rows = len(self.units)
        places = self.units.T.astype(np.int64, order="C")
        places *= rows
        places += np.arange(rows, 2 * rows)
        return places

    def take(self, rows: Integers, width: int | None = None) -> Candidates:
        """Return some rows, with so many leading columns of their profile."""
        *others, profile = (getattr(self, field.name) for field in fields(self))
        return Candidates(*(one.T.take(rows, -1).T for one in (*others, profile[:, :width])))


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
        all_gaps, moments = _levels(scores, self.takes_logs), np.empty((3, rows))
        _find_gaps(all_gaps, self.widest, moments)
        codes = _nearest(all_gaps, np.maximum(predicted, 0))
        gaps = all_gaps.take(codes.T + width * np.arange(rows)).T
        gaps[:, width:] = self.widest
        codes[:, -1] = -1
        best = scores[np.arange(rows), np.where(gaps[:, 0] == 0, codes[:, 0], codes[:, 1])]
        (mean, spread, norm), lead = moments, gaps[:, 1] - gaps[:, 0]
        evidence = [gaps, np.sqrt(gaps), np.exp(-gaps), gaps / spread[:, None], gaps == self.widest]
        row_evidence = [self.best(best[:, None])[:, 0], lead, mean, mean / spread, mean / norm]
        profile = all_gaps - mean[:, None] if width <= WIDEST_PROFILE else np.empty((rows, 0))
        signals = np.array([one.T for one in evidence]).T, np.array(row_evidence).T, profile
        return Candidates(codes, codes, np.zeros_like(gaps), *signals)


def _levels(scores: Floats, takes_logs: bool) -> Floats:
    levels = scores.astype(float, order="C")
    if takes_logs:
        take_logs(levels.reshape(-1))
    return levels


@kernel
def _find_gaps(levels: Floats, widest: float, moments: Floats) -> None:
    """Turn levels into gaps, and fill in each row's mean, and its spread in two norms."""
    width, least = levels.shape[1], widest / 1000  # so that equal scores divide by something
    for row in each(len(levels)):
        best, total, second, fourth = -np.inf, 0.0, 0.0, 0.0
        for column in range(width):
            best = larger(best, levels[row, column])
        for column in range(width):
            level = levels[row, column]
            levels[row, column] = gap = either(level == best, 0.0, smaller(widest, best - level))
            total += gap
        moments[0, row] = mean = total / width
        for column in range(width):
            square = np.square(levels[row, column] - mean)
            second, fourth = second + square, fourth + square * square
        moments[1, row] = np.sqrt(second / width) + least
        moments[2, row] = np.sqrt(np.sqrt(fourth / width)) + least


@kernel
def _find_nearest(bits: Integers, own: Codes, last_bits: int, keys: Integers) -> None:
    """Keep each row's least keys in order: the `bits` of a gap, with its class in the last few."""
    for row in each_sliced(0, len(bits)):
        for column in range(bits.shape[1]):
            key = either(own[row] == column, -1, bits[row, column]) & ~last_bits | column
            if count(key < keys[-1, row]):
                for slot in range(min(column + 1, len(keys))):
                    kept = keys[slot, row]
                    keys[slot, row], key = np.minimum(kept, key), np.maximum(kept, key)


def _nearest(gaps: Floats, own: Codes) -> Codes:
    """Return each row's own class, and then the others by gap, with −1 if they run out."""
    (rows, width), last_bits = gaps.shape, (1 << gaps.shape[1].bit_length()) - 1
    keys = np.full((min(width, MOST_FROM_MATRIX) + 1, rows), np.iinfo(np.int64).max)
    _find_nearest(gaps.view(np.int64), own, last_bits, keys)
    codes: Codes = keys.astype(np.int32) & last_bits
    codes[width:] = -1
    return codes.T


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
