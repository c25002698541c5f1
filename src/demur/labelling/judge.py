"""A label for each row, and the chance that it is wrong."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.special import expit

from demur.inputs.arrays import Codes, Floats, Integers, Mask
from demur.labelling.risk import fit_logistic
from demur.labelling.stack import Stack
from demur.labelling.vectors import Vectors

# A class has a risk of its own once it has about this many errors.
PRIOR_ERRORS = 6


@dataclass(frozen=True)
class Judge:
    """Labels are columns of the stack's scores, and the `barred` ones are never given.

    With a `positive` class, a label is wrong only if the row is of that class.
    """

    stack: Stack
    vectors: Vectors
    barred: Mask
    positive: int | None

    def assess(self, rows: Integers, fixed: Codes | None) -> tuple[Codes, Floats]:
        """Return the rows' labels, unless they are `fixed`, and their risks."""
        curve, by_class = self._fit_curve()
        label, risk = np.empty(len(rows), np.int32), np.empty(len(rows))
        for block, scores in self.stack.scores(self.vectors, rows):
            own = None if fixed is None else fixed[block]
            label[block], signals = self._signals(scores, rows[block], own)
            risk[block] = expit(signals @ curve + by_class[label[block]])
        return label, risk

    def _signals(
        self, scores: Sequence[Floats], rows: Integers, label: Codes | None
    ) -> tuple[Codes, Floats]:
        """Return the labels, and columns that tell how likely each is to be wrong.

        They are 1, the stack's margin, two for each given model, and each other member's margin.
        """
        logits, each = self.stack.logits(scores), np.arange(len(rows))
        if label is None:
            allowed = np.where(self.barred, -np.inf, logits) if self.barred.any() else logits
            label = allowed.argmax(axis=1).astype(np.int32)
        own = logits[each, label]
        logits[each, label] = -np.inf
        models = self.vectors.pool.models
        if self.positive is None:
            rival = logits.argmax(axis=1).astype(np.int32)
            odds = [model.log_odds(rows, label) for model in models]
        else:
            rival = np.full(len(rows), self.positive, np.int32)
            odds = [-model.log_odds(rows, rival) for model in models]
        # Far out, many a model's log-odds overstate how much safer a row is.
        backing = (
            form for one in odds for form in (np.clip(one, -12, 12), 2 * np.arcsinh(one / 2))
        )
        learnt = zip(scores[len(models) :], self.stack.members[len(models) :], strict=True)
        margins = [(one[each, label] - one[each, rival]) * member.weight for one, member in learnt]
        margin = (own - logits[each, rival]) * bool(margins or len(models) > 1)
        return label, np.column_stack([np.ones(len(rows)), margin, *backing, *margins])

    def _fit_curve(self) -> tuple[Floats, Floats]:
        """Return the coefficient of each signal, and what each label adds to the log-odds."""
        examples, members = self.stack.examples, self.stack.members
        rows, truth = examples.rows[: examples.checked], examples.columns[: examples.checked]
        label, signals = self._signals([each.left_out for each in members], rows, None)
        is_wrong = truth != label if self.positive is None else truth == self.positive
        given = len(self.vectors.pool.models)
        learnt = len(members) - given
        share = (0.5 if len(members) > 1 else 1) / max(1, given)
        priors = [(0, 1.5), (-0.5 if given else -1, 0.4)]
        priors += [(-0.4 * share, 0.2), (-0.6 * share, 0.4)] * given + [(0, 0.1)] * learnt
        curve = fit_logistic(signals, is_wrong, priors)
        risk = expit(signals @ curve)
        excess = np.bincount(label, is_wrong - risk, examples.classes)
        return curve, excess / (
            np.bincount(label, risk * (1 - risk), examples.classes) + PRIOR_ERRORS
        )
