"""Online thresholds, from the whole history at every step."""

import math
from fractions import Fraction


def weighted_threshold(scores, level, decay=1):
    """The smallest score with 1 − level of the weight at or under it. The next row weighs 1."""
    if level >= 1:
        return -math.inf
    weighted = sorted((score, decay ** (len(scores) - at)) for at, score in enumerate(scores))
    needed, mass = (1 - level) * (1 + sum(weight for _, weight in weighted)), 0
    for score, weight in weighted:
        mass += weight
        if mass >= needed:
            return score
    return math.inf


def adaptive_thresholds(history, scores, alpha, step, window, decay=1, delay=0):
    """Adaptive conformal inference. A step of 0 keeps the level at alpha."""
    level, known, thresholds = alpha, list(history), []
    for now in range(len(scores)):
        thresholds.append(weighted_threshold(known[-window:], level, decay))
        if (then := now - delay) >= 0:
            level += step * (alpha - (scores[then] > thresholds[then]))
            known.append(scores[then])
    return thresholds


def automatic_thresholds(scores, alpha, sizes):
    """The default rule from a cold start. `sizes` are those of the windows, longest first."""
    losses, misses, thresholds = [0.0] * len(sizes), 0, []
    share = float(alpha)
    for now, score in enumerate(scores):
        windows = [scores[:now][-size:] for size in sizes]
        allowance = 10 + math.floor(math.sqrt(alpha * now))
        level = alpha * (1 - Fraction(misses - alpha * now, allowance))
        best = losses.index(min(losses))
        found = weighted_threshold(windows[best], level)
        if found == math.inf:
            longer = [weighted_threshold(window, level) for window in windows[:best]]
            if finite := [each for each in longer if each < math.inf]:
                found = max(finite[-1], *windows[best])
        thresholds.append(found)
        misses += score > found
        for at, window in enumerate(windows):
            if math.isfinite(over := score - weighted_threshold(window, alpha)):
                losses[at] = (1 - share / 16) * losses[at] + max((1 - share) * over, -share * over)
    return thresholds
