"""Why a stratum accepts nothing."""

from decimal import ROUND_CEILING, Context, Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from demur.base.ranks import rows_needed
from demur.base.text import counted, percent
from demur.selection.psp import StepUp

# Past this many times the labels in hand, the model is the limit, not the labels.
MORE_LABELS_WORTH_NAMING = 10


class Reason(NamedTuple):
    """The last three fields of a `GroupRecord`."""

    text: str | None = None
    labels_needed: int | None = None
    lowest_alpha: float | None = None


def too_few_labels(have: int, need: int, level: Fraction, unit: str) -> Reason:
    takes = f"An error of {percent(level)} takes at least {counted(need, f'hold-out {unit}')} there"
    return Reason(f"too few labels. {takes}, and it has {have:,}.", need)


def why_a_rule_accepts_nothing(labels: int, needed: int, level: Fraction, unit: str) -> Reason:
    if labels < needed:
        return too_few_labels(labels, needed, level, unit)
    return Reason(
        f"its {counted(labels, f'hold-out {unit}')} do not show an error under {percent(level)} "
        "at any cut-off with this confidence. More labels, a higher alpha or a better model would "
        "help."
    )


def why_psp_accepts_nothing(step_up: StepUp, stratum: int, unit: str) -> Reason:
    level = step_up.levels[stratum]
    labels, rows = int(step_up.buckets.holdout_rows[stratum]), int(step_up.batch_rows[stratum])
    best = step_up.best_bucket(stratum)
    lowest = float(step_up.q_values[best])
    rounded_up = Context(3, ROUND_CEILING).create_decimal(Decimal(repr(lowest)))
    hint = f" The lowest alpha that would accept something is {percent(Fraction(rounded_up))}."
    if rounded_up >= 1:
        hint = " No alpha would accept anything."

    if labels < rows_needed(level):
        why = too_few_labels(labels, rows_needed(level), level, unit)
    elif step_up.plain_q_values[best] <= float(level) < step_up.shrunk_q_values[best]:
        why = Reason(
            f"its {counted(labels, f'hold-out {unit}')} may just have been lucky, since the other "
            "groups err more at the same scores. More labels there, or fewer groups, would help."
        )
    elif step_up.plain_q_values[best] <= float(level):
        why = Reason(
            f"the batch has only {counted(rows, unit)} there, too few to show an error of "
            f"{percent(level)}. Decide more {unit}s together, or use a rule."
        )
    elif (needed := _labels_that_would_do(step_up, stratum)) <= MORE_LABELS_WORTH_NAMING * labels:
        text = (
            f"too few labels. About {needed:,.0f} hold-out {unit}s there, not {labels:,}, would do"
        )
        why = Reason(f"{text} if the model errs as often on those.", int(needed))
    else:
        why = Reason(f"the model is not accurate enough there for {percent(level)}.")
    return Reason(f"{why.text}{hint}", why.labels_needed, lowest if lowest < 1 else None)


def _labels_that_would_do(step_up: StepUp, stratum: int) -> float:
    """Solve the inequality for n, with V growing in proportion."""
    own = slice(*step_up.buckets.starts[stratum : stratum + 2])
    labels = int(step_up.buckets.holdout_rows[stratum])
    allowed = step_up.alpha[stratum] * step_up.batch_total[own] / step_up.batch_rows[stratum]
    slack = allowed - step_up.buckets.errors[own] / labels
    needed = np.min((1 - allowed[slack > 0]) / slack[slack > 0], initial=np.inf)
    return max(float(np.ceil(needed)), labels + 1)
