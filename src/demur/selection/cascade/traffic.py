"""What became of the rows that were sent on, and whether that is like the hold-out."""

from dataclasses import astuple, dataclass

from demur.base.errors import InputError, ShiftError, warn
from demur.base.laws import hypergeometric
from demur.base.text import counted, share
from demur.shift.findings import ALLOW_SHIFT, FALSE_ALARMS, LARGE_GAP

# A hold-out that lacks more of its costly outputs was most likely not run whole.
MOST_FAILED = 0.25
_AGAIN = "Run the costly model again on the rows that lack an answer."


@dataclass(frozen=True)
class Traffic:
    """Of some `rows`, those `sent` on; and of those, the `failed` and the ones that `agreed`.

    The last three count confidences that suggest another scale, which merged scores would hide.
    """

    rows: int = 0
    sent: int = 0
    failed: int = 0
    agreed: int = 0
    cheap_above: int = 0
    costly_above: int = 0
    off_scale: int = 0

    def __add__(self, other: Traffic) -> Traffic:
        return Traffic(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    @property
    def answered(self) -> int:
        return self.sent - self.failed

    @property
    def sentence(self) -> str:
        sent = f"{self.sent:,} of {counted(self.rows, 'row')} ({share(self.sent, self.rows)})"
        failed = f" It gave no usable answer for {self.failed:,}, which are left for review."
        return f"Sent on to the costly model: {sent}." + (failed if self.failed else "")

    def check_holdout(self) -> None:
        lacks = f"{self.failed:,} of the {counted(self.sent, 'hold-out row')} that need one"
        if self.failed > MOST_FAILED * self.sent:
            raise InputError(f"The costly model has no usable answer for {lacks}.", _AGAIN)
        if self.failed:
            warn(
                f"The costly model has no usable answer for {lacks}. The guarantee takes it that "
                "new rows fail as these did. If these failed by accident, run them again."
            )

    def judge(self, holdout: Traffic, allow_shift: bool) -> str | None:
        """Refuse a batch whose outputs cannot be like the hold-out's, or else word that."""
        if (
            (self.off_scale and not holdout.off_scale)
            or _differ(self.cheap_above, self.rows, holdout.cheap_above, holdout.rows)
            or _differ(self.costly_above, self.answered, holdout.costly_above, holdout.answered)
        ):
            problem = "A model's confidences lie above those that it gave in the hold-out."
            hint = "Check that they are on the same scale, and not percentages for probabilities."
        elif _differ(self.failed, self.sent, holdout.failed, holdout.sent):
            problem = (
                f"The costly model has no usable answer for {share(self.failed, self.sent)} of the "
                f"rows sent on, against {share(holdout.failed, holdout.sent)} in the hold-out."
            )
            hint = "Check that its outputs are for these rows. " + _AGAIN
        elif _differ(self.agreed, self.answered, holdout.agreed, holdout.answered):
            problem = (
                f"The two models agree on {share(self.agreed, self.answered)} of the rows sent on, "
                f"against {share(holdout.agreed, holdout.answered)} in the hold-out."
            )
            hint = "Check that the costly outputs are that model's, and each beside its own row."
        else:
            return None
        if not allow_shift:
            raise ShiftError(problem, f"{hint} " + ALLOW_SHIFT)
        return f"{problem} The promise may not hold."


def _differ(part: int, whole: int, other_part: int, other_whole: int) -> bool:
    """Tell whether two shares differ both greatly and, by Fisher's exact test, surely."""
    if not (whole and other_whole) or abs(part / whole - other_part / other_whole) < LARGE_GAP:
        return False
    law = hypergeometric(whole + other_whole, part + other_part, whole)
    return min(law.at_most(part), law.at_least(part)) < FALSE_ALARMS / 8
