"""A refinement's label and score for one row, and the loss that it minimises, in plain Python."""

from math import exp, inf, isfinite, isnan, log, sqrt
from statistics import fmean


def stretch(columns, position, value):
    names = "floor", "low", "typical", "high", "ceiling"
    floor, low, typical, high, ceiling = (getattr(columns, name)[position] for name in names)
    value = min(max(typical if isnan(value) else value, low), high)
    if floor == -inf and ceiling == inf:
        return value
    above = log(value - floor) if isfinite(floor) else 0
    return above - (log(ceiling - value) if isfinite(ceiling) else 0)


def standardise(standard, values):
    return [(v - c) * f for v, c, f in zip(values, standard.centre, standard.factor, strict=True)]


def dot(weights, values):
    return sum(w * v for w, v in zip(weights, values[: len(weights)], strict=True))


def read_matrix(source, scores, predicted):
    """Return slots of (class, unit, offset, evidence), and the row's row_evidence and profile."""
    levels = [(log(s) if s > 0 else -inf) if source.takes_logs else s for s in scores]
    gaps = [min(max(levels) - level, source.widest) for level in levels]
    others = sorted((k for k in range(len(gaps)) if k != predicted), key=gaps.__getitem__)
    mean, least = fmean(gaps), source.widest / 1000
    spread, norm = (fmean((g - mean) ** p for g in gaps) ** (1 / p) + least for p in (2, 4))
    rest = gaps[others[11]] if len(others) > 11 else source.widest
    slots = [
        (k, k, 0, [gap, sqrt(gap), exp(-gap), gap / spread, gap == source.widest])
        for k, gap in [*((k, gaps[k]) for k in [predicted, *others[:11]]), (-1, rest)]
    ]
    lead = gaps[others[0]] - gaps[predicted]
    row_evidence = [stretch(source.best, 0, max(scores)), lead, mean, mean / spread, mean / norm]
    return slots, row_evidence, [gap - mean for gap in gaps]


def read_label(source, scores, predicted):
    known = source.known.tolist()
    place = known.index(predicted) if predicted in known else -1
    [sure] = standardise(source.standard, [stretch(source.confidence, 0, scores[0])])
    slots = [
        (k, 4 * place + slot if min(k, place) >= 0 else -1, source.offsets[place, slot], [sure])
        for slot, k in enumerate([predicted, *source.rivals[place, 1:]])
    ]
    slots[0][3][0] = 0
    return slots, [], [sure]


def refined(model, scores, predicted, segment=0, extra=()):
    """Return the label and its log-odds. `extra` has at most 16 numbers."""
    features, weights = model.features, model.coefficients
    of_evidence, of_row, of_profile = model.standards
    read, source = (
        (read_matrix, features.matrix) if features.matrix else (read_label, features.label)
    )
    slots, row_evidence, profile = read(source, scores, predicted)
    if partners := features.partners:
        pairs = zip(partners.classes, partners.columns, strict=True)
        said = {k: stretch(partners.scale, 0, extra[column]) for k, column in pairs}
        row_evidence.append(max(said.values()))
        for k, _, _, evidence in slots:
            gap = row_evidence[-1] - said.get(k, row_evidence[-1])
            evidence += [gap, sqrt(gap), k in said]
    more = [stretch(features.extra, column, value) for column, value in enumerate(extra)]
    more += [segment == each for each in features.segments]
    row_evidence = [1, *standardise(of_row, row_evidence + more)]
    profile = standardise(of_profile, profile + more)
    if model.landmarks:
        place = [dot(axis, profile) for axis in model.landmarks.whitening]
        for point in model.landmarks.points.T:
            profile.append((1 + sum((a - b) ** 2 for a, b in zip(place, point, strict=True))) ** -2)
    slots = [(*slot[:3], standardise(of_evidence, slot[3])) for slot in slots]
    logits = slot_logits(weights, slots, row_evidence, [1, *profile])
    best = max((s for s in range(len(slots)) if slots[s][0] >= 0), key=logits.__getitem__)
    others = sum(exp(logit - logits[best]) for slot, logit in enumerate(logits) if slot != best)
    return slots[best][0], -log(others)


def slot_logits(weights, slots, row_evidence, profile):
    logits = [
        offset
        + dot(weights.evidence, evidence)
        + (dot(weights.profile[unit], profile) if 0 <= unit < len(weights.profile) else 0)
        for _, unit, offset, evidence in slots
    ]
    logits[0] += dot(weights.row_evidence[0], row_evidence)
    logits[-1] += dot(weights.row_evidence[1], row_evidence)
    return logits


def penalised_loss(weights, prior, found, outcome):
    total = sum((w / s) ** 2 / 2 for w, s in zip(weights.flat(), prior.flat(), strict=True))
    for row, true in enumerate(outcome):
        parts = found.codes[row], found.units[row], found.offsets[row], found.evidence[row]
        slots = zip(*parts, strict=True)
        logits = slot_logits(weights, slots, found.row_evidence[row], found.profile[row])
        total += log(sum(map(exp, logits))) - logits[true]
    return total
