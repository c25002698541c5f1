"""Sets for abstained rows by the swap method of Jin and Ren (2024), one swap at a time.

A row is (probabilities, true label). Its predicted label and score are those of its largest one.
"""

import math

from tests.reference.psp import guarded_psp, psp, shrunk_group


def classified(rows):
    return [(p.index(max(p)), max(p), truth) for p, truth in rows]


def is_accepted(held, new, row, alpha, guard):
    if guard == "class":
        return row in shrunk_group(held, new, [{0}, {1}, {2}], {new[row][0]}, alpha)
    if guard:
        return guarded_psp(held, new, alpha)[row]
    return psp(held, new, [{said for said, *_ in held + new}], [alpha])[0][row]


def swap_set(holdout, batch, row, alpha, set_alpha, guard):
    """Return the labels in the set of an abstained row, with 1 − probability as the score.

    The predicted label is in every set. With any other as its truth, the row is simply wrong.
    """
    held, new = classified(holdout), classified(batch)
    (said, score, _), scores = new[row], []
    for i, (p, truth) in enumerate(holdout):
        if guard == "class" and held[i][0] != said:
            continue
        swapped_holdout = [*held[:i], (said, score, "another"), *held[i + 1 :]]
        swapped_batch = [*new[:row], held[i], *new[row + 1 :]]
        if not is_accepted(swapped_holdout, swapped_batch, row, alpha, guard):
            scores.append(-p[truth])
    rank = math.ceil((1 - set_alpha) * (len(scores) + 1))
    limit = [*sorted(scores), math.inf][rank - 1]
    return {said} | {label for label, chance in enumerate(batch[row][0]) if -chance <= limit}
