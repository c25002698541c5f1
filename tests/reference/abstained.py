"""Sets for abstained rows by the swap method of Jin and Ren (2024), one swap at a time.

A row is (probabilities, true label). Its predicted label and score are those of its largest one.
"""

import math

from tests.reference.psp import guarded_psp, psp, shrunk_psp


def accepted(holdout, batch, alpha, guard):
    held = [(p.index(max(p)), max(p), truth) for p, truth in holdout]
    new = [(p.index(max(p)), max(p)) for p, _ in batch]
    if guard == "class":
        return shrunk_psp(held, new, [{0}, {1}, {2}], alpha)
    if guard:
        return guarded_psp(held, new, alpha)
    return psp(held, new, [set(range(len(holdout[0][0])))], [alpha])[0]


def swap_set(holdout, batch, row, alpha, set_alpha, guard):
    """Return the labels in the set of an abstained row, with 1 − probability as the score."""
    probabilities, labels = batch[row][0], set()
    for label, probability in enumerate(probabilities):
        scores = []
        for i, (p, truth) in enumerate(holdout):
            if guard == "class" and p.index(max(p)) != probabilities.index(max(probabilities)):
                continue
            swapped_holdout = [*holdout[:i], (probabilities, label), *holdout[i + 1 :]]
            swapped_batch = [*batch[:row], holdout[i], *batch[row + 1 :]]
            if not accepted(swapped_holdout, swapped_batch, alpha, guard)[row]:
                scores.append(-p[truth])
        rank = math.ceil((1 - set_alpha) * (len(scores) + 1))
        if -probability <= [*sorted(scores), math.inf][rank - 1]:
            labels.add(label)
    return labels
