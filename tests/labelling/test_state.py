"""The state file: resuming, refusing another pool, and being killed."""

import pickle
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import demur
from demur import InputError
from demur.answers.store import AnswerStore
from demur.labelling.ledger import Ledger
from demur.labelling.summary import CampaignSummary
from tests.labelling.pools import blobs, model_outputs, until

X, Y = blobs(spread=0.35)
TEXTS = [f"{['low', 'mid', 'high'][y]} number {row % 7}" for row, y in enumerate(Y)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "job.demur"


@pytest.mark.usefixtures("light_learner")
def test_resuming_before_every_step_gives_what_one_run_in_memory_does(path):
    pool = {"alpha": 0.02, "features": X, "texts": TEXTS[::-1], "classes": [0, 1, 2]}
    whole = demur.Campaign(**pool).run(lambda rows: Y[rows])
    while len(rows := (campaign := demur.Campaign(**pool, path=path)).next()):
        campaign.answer(rows, Y[rows])
    assert campaign.result().to_frame().equals(whole.to_frame())
    assert CampaignSummary.of(Ledger(AnswerStore(path))) == whole.summary
    assert [file.name for file in path.parent.iterdir()] == [path.name]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"features": X[::-1]}, "another pool"),
        ({"features": X[:-1]}, "another pool"),
        ({"features": X + (np.arange(600) == 599)[:, None] / 100}, "another pool"),
        ({"texts": TEXTS}, "another pool"),
        ({"segments": Y % 2}, "another pool"),
        ({"alpha": 0.1}, "^alpha"),
        ({"confidence": 0.9}, "^confidence"),
        ({"seed": 1}, "^seed"),
        ({"classes": [0, 1, 2]}, "^classes"),
        ({"known": {0: 1}}, "^known"),
    ],
)
def test_another_pool_or_target_is_refused_and_the_answers_stay(path, change, cause):
    pool = {"alpha": 0.05, "features": X, "path": path}
    campaign = demur.Campaign(**pool)
    campaign.answer(rows := campaign.next(), Y[rows])
    with pytest.raises(InputError, match=cause):
        demur.Campaign(**pool | change)
    assert demur.Campaign(**pool).summary.asked == len(rows)


def test_the_same_values_in_another_container_are_the_same_pool(path):
    first = demur.Campaign(alpha=0.05, features=X, texts=TEXTS, path=path).next()
    for frame, column in ((pd.DataFrame, pd.Series), (pl.DataFrame, pl.Series)):
        again = demur.Campaign(alpha=0.05, features=frame(X), texts=column(TEXTS), path=path)
        assert again.next().tolist() == first.tolist()


def test_two_that_plan_at_once_draw_one_audit(path):
    outputs, y = model_outputs()
    one, other = (demur.Campaign(alpha=0.05, **outputs, path=path) for _ in range(2))
    audit = until(one, y, "audit")
    rounds = one.ledger.rounds
    other.ledger.add(rounds[0], after=len(rounds) - 1)
    assert other.next().tolist() == audit.tolist()


@pytest.mark.usefixtures("light_learner")
def test_a_result_and_its_model_can_be_pickled(path):
    labelled = demur.Campaign(alpha=0.05, texts=TEXTS, path=path).run(lambda rows: Y[rows])
    again = pickle.loads(pickle.dumps(labelled))
    assert (again.label == labelled.label).all()
    model = pickle.dumps(again.estimator)
    assert pickle.loads(model).predict(["high number 3"]).tolist() == [2]
    assert b"high number 3" not in model


WORKER = """
import sys, demur
from tests.labelling.pools import model_outputs
outputs, y = model_outputs(600)
campaign = demur.Campaign(alpha=0.05, **outputs, path=sys.argv[1])
campaign.next()
print("ready", flush=True)
while len(rows := campaign.next()):
    for row in rows:
        campaign.answer(row, y[row])
        print(row, flush=True)
"""


def test_a_kill_loses_no_saved_answer_and_draws_no_second_audit(path):
    outputs, y = model_outputs(600)
    whole = demur.Campaign(alpha=0.05, **outputs).run(lambda rows: y[rows])
    saved, root = [], Path(__file__).parents[2]
    for pause in (0, 0.005):
        command = [sys.executable, "-c", WORKER, path]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=root) as worker:
            lines = [worker.stdout.readline() for _ in range(whole.summary.asked // 3)]
            time.sleep(pause)
            worker.kill()
            saved += [int(line) for line in [*lines, *worker.stdout][1:] if line]
        assert Ledger(AnswerStore(path)).is_answered[saved].all()
    resumed = demur.Campaign(alpha=0.05, **outputs, path=path).run(lambda rows: y[rows])
    assert len(saved) == len(set(saved)) > whole.summary.asked / 2
    assert resumed.summary == whole.summary


def test_a_state_of_format_1_opens_whole(path):
    with sqlite3.connect(path) as database:
        database.executescript(Path(__file__).with_name("format_1.sql").read_text())
    database.close()
    pool = {"predicted": np.arange(60) % 2, "scores": 1 - np.arange(60) / 128}
    campaign = demur.Campaign(alpha=0.2, **pool, path=path)
    assert (campaign.summary.phase, campaign.summary.waiting) == ("audit", 1)
    assert campaign.run(lambda rows: rows % 2).summary.cannot_tell == 1
