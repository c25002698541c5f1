"""Time the selector, calibration and input checks included, beside stratcp."""

import timeit
from functools import partial
from unittest import mock

from stratcp.stratified import StratifiedCP

import demur
from benchmarks.peers import stratcp_decisions
from benchmarks.simulated import simulated_probabilities
from benchmarks.timing import best_time, compare, run
from demur.selection.holdout import HoldOut

ALPHA = 0.05
# Hold-out rows, batch rows, classes, and the spread of logits that gives about 85% accuracy.
SHAPES = (15_000, 2_000_000, 10, 7), (25_000, 25_000, 1000, 14)


def draw(held_rows, rows, classes, spread, logits=False):
    held, y = simulated_probabilities(held_rows, classes, spread, 0, logits)
    return held, y, simulated_probabilities(rows, classes, spread, 1, logits)[0]


def decide(held, y, batch, **options):
    return demur.Selector(held, y, **options).decide(batch, ALPHA).accepted


def time_shape(shape):
    held, y, batch = data = draw(*shape)
    size, ours = "{:,} and {:,} × {:,}".format(*shape), partial(decide, *data)
    compare(size, ours, stratcp=partial(stratcp_decisions, held, y, batch, ALPHA))
    compare(size, ours, **{"`max()` of both": lambda: (held.max(), batch.max())})
    compare(f"{size}, by class", partial(ours, by="class"), **{"demur, overall": ours})
    from_logits = partial(decide, *draw(*shape, logits=True), logits=True)
    compare(f"{size}, from logits", from_logits, **{"demur, from probabilities": ours})
    checked = best_time(ours)
    with mock.patch.object(HoldOut, "shift_check", return_value=NoShiftCheck()):
        print(f"| {size}: the shift check adds | {checked / best_time(ours) - 1:.0%} | | |")


class NoShiftCheck:
    """Stands in for a selector's shift check, to time it without one."""

    def count(self, signals):
        return ()

    def judge(self, counts, allow_shift, promise):
        return None


def main_sizes():
    for shape in SHAPES:
        time_shape(shape)


def abstained_sets():
    held, y, batch = draw(5000, 5000, 7, 6)
    compare(
        "5,000 and 5,000 × 7, sets for the abstained",
        lambda: demur.Selector(held, y, sets="lac").decide(batch, 0.02, set_alpha=0.1),
        stratcp=lambda: StratifiedCP("tps", 0.02, 0.1, rand=False).fit(held, y).predict(batch),
    )


def rules():
    held, y = simulated_probabilities(3000, 10, 7, 0)
    compare("making a rule from 3,000 rows", lambda: demur.Selector(held, y).rule(ALPHA))
    rule = demur.Selector(held, y, by="class").rule(0.1)
    each = min(timeit.repeat(lambda: rule.accepts(3, 0.9), number=100_000, repeat=3)) / 100_000
    print(f"| `Rule.accepts`, one row | {each * 1e6:.2f} µs | | |")


if __name__ == "__main__":
    run(main_sizes, abstained_sets, rules)
