"""How soon the monitor notices that residuals have grown, beside crepes' and MAPIE's martingales.

Each sees 1,000 hold-out rows and then the stream, and raises its alarm at a wealth of 100.
"""

from functools import partial

import numpy as np
from crepes.martingales import SimpleJumper, SleeperDrifter, SleeperStayer, semi_online_p_values
from mapie.exchangeability_testing import OnlineMartingaleTest

import demur
from benchmarks.timing import HEADER, compare, run

HOLDOUT, AFTER, STREAMS = 1000, 1500, 20


def first_crossing(wealth):
    crossed = np.flatnonzero(np.asarray(wealth) >= 100)
    return crossed[0] + 1 if len(crossed) else np.inf


def ours(residuals, seed):
    predictor = demur.IntervalPredictor(np.zeros(HOLDOUT), residuals[:HOLDOUT])
    stream = residuals[HOLDOUT:]
    return demur.Monitor(predictor, seed=seed).update(0 * stream, stream).alarm_row or np.inf


def crepes(kind):
    def alarm_row(residuals, seed):
        return first_crossing(kind().apply(semi_online_p_values(residuals, seed=seed)[HOLDOUT:]))

    return alarm_row


def mapie(residuals, seed):
    test = OnlineMartingaleTest(task="regression", test_level=0.01, random_state=seed)
    for row in range(HOLDOUT, len(residuals)):
        test.update_simple_jumper_martingale(test.compute_p_value(residuals[row], residuals[:row]))
    return first_crossing(test.martingale_value_history)


def grown(factor, share=1.0):
    return lambda rng: np.where(rng.random(AFTER) < share, factor, 1)


CHANGES = {
    "× 1.2": grown(1.2),
    "× 1.5": grown(1.5),
    "× 3": grown(3),
    "3% of rows × 10": grown(10, 0.03),
}
MONITORS = {
    "demur": ours,
    "crepes jumper": crepes(SimpleJumper),
    "crepes stayer": crepes(SleeperStayer),
    "crepes drifter": crepes(SleeperDrifter),
    "MAPIE jumper": mapie,
}


def detection():
    print("Median rows from the change to the alarm:\n")
    print(
        f"| residuals | after row | {' | '.join(MONITORS)} |\n" + "|---" * (2 + len(MONITORS)) + "|"
    )
    for title, change in CHANGES.items():
        for before in (0, 2000):
            delays = {name: [] for name in MONITORS}
            for seed in range(STREAMS):
                rng = np.random.default_rng(seed)
                residuals = np.abs(rng.normal(size=HOLDOUT + before + AFTER))
                residuals[-AFTER:] *= change(rng)
                for name, alarm_row in MONITORS.items():
                    delays[name].append(alarm_row(residuals, seed) - before)
            medians = (
                f"{np.median(found):,.0f}".replace("inf", "none") for found in delays.values()
            )
            print(f"| {title} | {before:,} | {' | '.join(medians)} |", flush=True)


def speed():
    residuals = np.abs(np.random.default_rng(0).normal(size=HOLDOUT + 3500))
    works = {name: partial(alarm_row, residuals, 0) for name, alarm_row in MONITORS.items()}
    print(f"\n{HEADER}")
    compare("monitor, 1,000 hold-out rows and 3,500 more", works.pop("demur"), **works)


if __name__ == "__main__":
    run(detection, speed, header="")
