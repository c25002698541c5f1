"""Pools that hold a model's outputs in other shapes than plain columns."""

import json
from pathlib import Path

import numpy as np
import pytest

import demur
from tests.campaigns.pools import CLASSES, ROWS, SAID, SCORES, SURE, TRUTH, data, run

CHANCES = np.column_stack(list(SCORES.values()))


def completion(reply, chance=None):
    choice = {"index": 0, "message": {"role": "assistant", "content": reply}}
    if chance is not None:
        token = {"token": reply, "logprob": np.log(chance), "top_logprobs": []}
        choice["logprobs"] = {"content": [token]}
    return {"body": {"choices": [choice]}}


def votes(row):
    other = CLASSES[CLASSES.index(SAID[row]) - 1]
    return [SAID[row]] * 4 + [SAID[row] if SURE[row] > 0.65 else other] * 3


SHAPES = {
    "paths": lambda row: {"out": {"prediction": SAID[row], "confidence": SURE[row]}},
    "list": lambda row: {"logits": (np.log(CHANCES[row]) + 9).tolist()},
    "pairs": lambda row: {
        "out": [{"label": c, "score": p} for c, p in zip(CLASSES, CHANCES[row], strict=True)]
    },
    "mapping": lambda row: {"scores": dict(zip(CLASSES, CHANCES[row], strict=True))},
    "chat": lambda row: {"out": completion(SAID[row], SURE[row])},
    "votes": lambda row: {"answers": votes(row)},
    "words": lambda row: {
        "predicted": SAID[row],
        "confidence": "High" if SURE[row] > 0.65 else "low",
    },
}


def write(shape):
    lines = (json.dumps({"id": row} | shape(row)) for row in range(ROWS))
    Path("pool.jsonl").write_text("\n".join(lines))


def models():
    return demur.open_campaign("job.demur").campaign._learner.pool.models


def started(more=""):
    return data(f"start pool.jsonl -o job.demur --alpha 5% {more}")


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_the_models_labels_and_their_order_and_is_hidden(shape):
    write(SHAPES[shape])
    result = started("--classes " + ",".join(CLASSES) if shape == "list" else "")
    assert (result["columns"]["shown"], result["classes"]) == (["id"], CLASSES)
    [model] = models()
    assert np.array(CLASSES)[model.codes[:, 0]].tolist() == SAID.tolist()
    assert model.own_log_odds[SURE > 0.65].min() > model.own_log_odds[SURE <= 0.65].max()
    if shape not in ("votes", "words"):
        np.testing.assert_allclose(model.chances[:, 0], SURE, rtol=1e-5)


def test_a_campaign_on_pairs_ends_and_labels_later_rows():
    write(SHAPES["pairs"])
    assert "'out.*.score' as the scores of the 3 classes" in run(
        "start pool.jsonl -o job.demur --alpha 5%"
    )
    assert demur.open_campaign("job.demur").campaign.run(TRUTH.take).summary.asked < ROWS / 2
    assert data("export job.demur -o labels.jsonl")["certified"]
    assert data("predict job.demur pool.jsonl -o later.jsonl")["rows"] == ROWS


def test_several_models_are_named_by_their_paths():
    write(lambda row: {"a": {"said": SAID[row], "p": SURE[row]}, "b": TRUTH[row], "q": 0.5})
    result = started("--predicted a.said --score a.p --predicted b --score q")
    assert result["columns"]["shown"] == ["id"]
    labels = [np.array(CLASSES)[model.codes[:, 0]].tolist() for model in models()]
    assert labels == [SAID.tolist(), TRUTH.tolist()]


def test_free_replies_are_open_ended_values_and_a_failed_request_is_blank():
    write(lambda row: {"out": completion(f"{row:04}", SURE[row]) if row else None})
    assert started()["columns"]["open_ended"]
    labels = demur.open_campaign("job.demur").campaign.labelled_so_far().label
    assert labels[:3].tolist() == [None, "0001", "0002"]


def test_replies_with_no_confidence_are_hidden_until_they_are_named():
    write(lambda row: {"size": row % 7 / 2, "out": completion(SAID[row])})
    assert started()["columns"]["shown"] == ["id", "size"]
    Path("job.demur").unlink()
    assert started("--predicted out.body.choices.0.message.content")["classes"] == CLASSES


def test_other_roles_take_whole_columns():
    write(SHAPES["paths"])
    refusal = run("start pool.jsonl -o job.demur --alpha 5% --text out.prediction", 2)
    assert "lies inside 'out'" in refusal
