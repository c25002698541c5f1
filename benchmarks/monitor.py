"""How soon the monitor notices that residuals have grown, beside crepes' and MAPIE's martingales.

Each sees 1,000 hold-out rows and then the stream, and raises its alarm at a wealth of 100.
"""

import time
import warnings

import numpy as np
from crepes.martingales import SimpleJumper, SleeperDrifter, SleeperStayer, semi_online_p_values
from mapie.exchangeability_testing import OnlineMartingaleTest

import demur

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

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("Median rows from the change to the alarm:\n")
    print(
        f"| residuals | after row | {' | '.join(MONITORS)} |\n" + "|---" * (2 + len(MONITORS)) + "|"
    )
    seconds = {name: [] for name in MONITORS}
    for title, change in CHANGES.items():
        for before in (0, 2000):
            delays = {name: [] for name in MONITORS}
            for seed in range(STREAMS):
                rng = np.random.default_rng(seed)
                residuals = np.abs(rng.normal(size=HOLDOUT + before + AFTER))
                residuals[-AFTER:] *= change(rng)
                for name, alarm_row in MONITORS.items():
                    start = time.perf_counter()
                    delays[name].append(alarm_row(residuals, seed) - before)
                    seconds[name].append((time.perf_counter() - start) / (before + AFTER))
            medians = (
                f"{np.median(found):,.0f}".replace("inf", "none") for found in delays.values()
            )
            print(f"| {title} | {before:,} | {' | '.join(medians)} |", flush=True)
    print(f"| µs a row | | {' | '.join(f'{1e6 * np.median(s):.2g}' for s in seconds.values())} |")
