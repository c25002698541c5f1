"""PSP as a procedure: it counts the blocks of a batch, and then decides each."""

from dataclasses import dataclass, replace
from fractions import Fraction

from demur.base.errors import InputError
from demur.base.levels import Level, exact_level
from demur.base.ranks import rows_needed
from demur.base.wording import message, option
from demur.inputs.arrays import Codes, Floats
from demur.inputs.factorize import look_up
from demur.inputs.outputs import ModelOutputs
from demur.inputs.strata import Alpha
from demur.protocol.counts import Counts
from demur.protocol.guarantee import Guarantee
from demur.selection.decisions import ByStratum, Decisions, Selection
from demur.selection.explanation import Reason, why_psp_accepts_nothing
from demur.selection.holdout import HoldOut, Predictions
from demur.selection.psp import StepUp
lazy from demur.selection.abstained import abstained_sets
lazy from demur.sets.result import PredictionSets


@dataclass(frozen=True)
class Ranked:
    """All that PSP needs of a block to decide it. Only the abstained rows' sets need `outputs`."""

    score: Floats
    predictions: Predictions
    bucket: Codes
    outputs: ModelOutputs | None = None

    @property
    def nbytes(self) -> int:
        own = 12 + (8 * self.outputs.format.width if self.outputs else 0)
        return len(self.score) * own + self.predictions.nbytes


class WholeBatch(Selection[Ranked]):
    """PSP at chosen levels: a row's decision depends on the counts of its whole batch."""

    _last: tuple[Counts, StepUp] | None = None

    def __init__(
        self, holdout: HoldOut, alpha: Alpha, *, guard: bool = True, set_alpha: Level | None = None
    ) -> None:
        super().__init__(holdout, holdout.strata.groups.levels(alpha), None)
        self.fingerprint, self.guard, self.of_sets = holdout.fingerprint, guard, None
        if set_alpha is not None:
            if holdout.set_scorer is None:
                problem = message(
                    "needs a selector that was calibrated with {}.", option("sets", "lac")
                )
                raise InputError.about("set_alpha", problem)
            level = exact_level(set_alpha, "set_alpha")
            self.of_sets = Guarantee("abstained", [level], holdout.strata)
            self.notes = [self.of_sets.sentence]

    def count(self, outputs: ModelOutputs) -> tuple[Counts, Ranked]:
        counts, block = count_block(self.holdout, outputs)
        return counts, replace(block, outputs=outputs) if self.of_sets else block

    def step_up(self, counts: Counts) -> StepUp:
        """Return the thresholds of a whole batch. The last are kept, for its other blocks."""
        if (last := self._last) is None or last[0] is not counts:
            buckets = self.holdout.buckets(counts.precision)
            step_up = StepUp(buckets, counts.totals, self.levels, self.guard, counts.withheld)
            self._last = last = counts, step_up
        return last[1]

    def apply(self, block: Ranked, counts: Counts) -> Decisions:
        step_up, sets = self.step_up(counts), None
        if self.of_sets and block.outputs is not None:
            rows = block.outputs, block.predictions.codes, block.bucket
            mask, other = abstained_sets(self.holdout, step_up, self.of_sets.alpha, *rows)
            sets = PredictionSets(mask, self.holdout.format.classes.array, guarantee=self.of_sets)
            sets = replace(sets, other=other, expects_other=bool(self.holdout.truth.min() < 0))
        return Decisions.of(
            block.predictions,
            look_up(step_up.accepts, block.bucket),
            block.score,
            sets=sets,
            procedure=self,
            counted=counts,
            step_up=step_up,
            bucket=block.predictions.per_row(block.bucket),
        )

    def by_stratum(self, counts: Counts) -> ByStratum:
        step_up = self.step_up(counts)
        errors = step_up.buckets.errors[step_up.last]
        return ByStratum(step_up.batch_rows, step_up.accepted_rows, step_up.cutoffs, errors)

    def why_nothing(self, counts: Counts, stratum: int) -> Reason:
        step_up = self.step_up(counts)
        all_withheld = not step_up.batch_total[step_up.buckets.starts[stratum + 1] - 1]
        return (
            Reason()
            if all_withheld
            else why_psp_accepts_nothing(step_up, stratum, self.holdout.format.unit)
        )

    def labels_needed(self, level: Fraction) -> int:
        return rows_needed(level)


def count_block(holdout: HoldOut, outputs: ModelOutputs) -> tuple[Counts, Ranked]:
    placed = holdout.place(outputs)
    rows, buckets = placed.rows, holdout.buckets(placed.rows.precision)
    bucket = buckets.of(rows.score, placed.stratum)
    bucket[placed.withheld] = len(buckets)
    counts = holdout.count(placed, holdout.fingerprint, buckets.count(bucket))
    return counts, Ranked(rows.score, placed.predictions, bucket)
