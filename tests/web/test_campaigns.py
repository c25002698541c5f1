"""A campaign on the page."""

import os
import random
import secrets
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import pytest

import demur
from demur.answers.store import AnswerStore
from demur.labelling.ledger import Ledger
from demur.web.opening import open_job
from demur.web.trainer import Trainer
from tests.labelling.pools import model_outputs
from tests.web.jobs import (
    INTENTS,
    PETS,
    Command,
    Reviewer,
    campaign_job,
    entries,
    number,
    served,
    write_campaign,
    write_scored_campaign,
)

pytestmark = pytest.mark.services


def ledger_of(path="job.demur"):
    return Ledger(AnswerStore(path))


def test_reviewers_label_until_the_certificate_holds():
    truth = write_campaign(classes=None)
    with served(campaign_job()) as server:
        reviewer, lead = Reviewer(server.reviewers_link), Reviewer(server.lead_link)
        assert lead.get("overview")["status"]["files"][0][0] == "uncertified-labels.csv"
        reviewer.work(truth)
        assert sorted(reviewer.get("setup")["classes"]) == PETS
        status = lead.get("overview")["status"]
        assert (status["is_done"], status["step"]) == (True, "Certified")
        assert "95%" in status["detail"]
        assert lead.get("outcome")["parts"][0].startswith("Certified.")
        for name, _ in status["files"]:
            Path(name).write_bytes(lead.client.get(f"export/{name}").raise_for_status().content)
    demur.campaign_export_file("job.demur", "by-command.csv", report="by-command.html")
    assert Path("report.html").read_text() == Path("by-command.html").read_text()
    labels = pl.read_csv("labels.csv")
    assert labels.equals(pl.read_csv("by-command.csv"))
    assert (labels["demur_final_label"] != pl.Series(truth)).mean() <= 0.05
    assert (labels["demur_source"] == "person").sum() == reviewer.view["answered"] < 200


def test_reviewers_confirm_and_correct_open_ended_values():
    said = [f"{row:05}" for row in range(200)]
    truth = [own + "b" * (row < 20) for row, own in enumerate(said)]
    pool = pl.DataFrame({"id": range(200), "prediction": said, "confidence": np.arange(200) / 200})
    pool.write_csv("pool.csv")
    demur.campaign_start_file("pool.csv", "job.demur", alpha=0.05)
    with served(campaign_job()) as server:
        first, second = (Reviewer(server.reviewers_link, name) for name in "AB")
        lead = Reviewer(server.lead_link)
        assert first.get("setup")["classes"] == []
        row = first.next() or first.next()  # the first call has the round planned
        assert (row["value"], row["likely"]) == (said[number(row)], [])
        first.answer("a slip")
        assert first.view["last"]["label"] == "a slip"
        first.answer(truth[number(row)], row)
        first.work(truth)
        second.answer("another", row)
        [conflict] = lead.get("overview")["conflicts"]
        assert ["another", ["B"]] in conflict["answers"]
        second.answer(truth[number(row)].upper(), row)
        assert not lead.get("overview")["conflicts"]
        second.answer(truth[number(row)], row)
        assert "open-ended values" in " ".join(map(str, lead.get("outcome")["parts"]))
    labelled = demur.open_campaign("job.demur").campaign.result()
    assert labelled.label.tolist() == np.where(labelled.asked, truth, said).tolist()


def test_rounds_are_planned_ahead_but_the_audit_is_waited_for():
    truth = write_campaign()
    with served(campaign_job()) as server:
        slow, quick = (Reviewer(server.reviewers_link, name) for name in "AB")
        ledger = ledger_of()
        slow.next()
        slow.next()
        quick.work(truth, until=lambda: ledger.progress() and len(ledger.rounds) > 1)
        assert not ledger.is_answered[number(slow.row)]
        slow.answer(truth[number(slow.row)])
        slow.work(
            truth,
            until=lambda: (
                slow.row and ledger.progress() and number(slow.row) in ledger.handed_out("audit")
            ),
        )
        quick.work(truth, until=lambda: not quick.row)
        assert (quick.next(), quick.view["is_finished"]) == (None, False)
        assert ledger.progress().waiting.tolist() == [number(slow.row)]


@pytest.mark.parametrize("sight", ["none", "link", "browser", "name", "visit"])
def test_only_a_blind_correction_withdraws_an_error_of_the_audit(sight):
    truth = write_campaign(200, alpha=0.1)
    campaign = demur.open_campaign("job.demur").campaign
    while len(rows := campaign.next()) and not campaign.ledger.freeze:
        campaign.answer(rows, [truth[row] for row in rows])
    ledger = campaign.ledger
    with served(campaign_job()) as server:
        link = server.lead_link if sight in ("link", "name") else server.reviewers_link
        if sight == "visit":
            Reviewer(server.lead_link).next()
        reviewer = Reviewer(link)
        row = reviewer.next()
        reviewer.answer("cannot tell", is_sighted=sight == "browser")
        reviewer = Reviewer(server.reviewers_link) if sight == "name" else reviewer
        assert (reviewer.answer(None, row) == row) == (sight == "none")
        reviewer.answer(PETS[ledger.freeze.label[number(row)]], row)
    rows = ledger.progress().waiting
    campaign.answer(rows, [PETS[code] for code in ledger.freeze.label[rows]])
    assert ledger.progress().standings[0].wrong == (sight != "none")


def test_one_reviewer_alone_cannot_give_second_opinions():
    truth = write_scored_campaign(150, alpha=0.1, second_opinions=True)
    with served(campaign_job()) as server:
        first, second = (Reviewer(server.reviewers_link, name) for name in "AB")
        first.work(truth, until=lambda: not (first.row or first.next()))
        ledger = ledger_of()
        assert not any(first.next() for _ in range(3))
        assert (first.view["is_finished"], len(ledger_of().rounds)) == (False, len(ledger.rounds))
        (warning,) = Reviewer(server.lead_link).get("overview")["status"]["warnings"]
        assert warning.startswith(
            f"{len(ledger.progress().waiting)} rows wait for a second opinion, from somebody"
        )
        while not first.view["is_finished"]:
            for each in second, first:
                each.work(truth, until=lambda each=each: not each.row)


@pytest.mark.parametrize("classes", [[0, 1, 2], [False, True], ["a", "A", "cannot tell"]])
def test_each_class_comes_back_as_itself(classes):
    pl.DataFrame({"size": [row / 8 for row in range(99)]}).write_csv("pool.csv")
    demur.campaign_start_file("pool.csv", "job.demur", alpha=0.05, classes=classes)
    with served(campaign_job()) as server:
        reviewer = Reviewer(server.reviewers_link)
        setup = reviewer.get("setup")
        reviewer.next()
        reviewer.next()
        for label in (offered := [*setup["classes"], setup["cannot_tell"]]):
            reviewer.answer(label)
        assert [each["label"] for each in reviewer.post("history")] == offered[::-1]
        assert reviewer.get("setup") == setup
    assert list(ledger_of().classes.values) == list(dict.fromkeys([*classes, "cannot tell"]))


def test_a_campaign_keeps_its_own_settings():
    write_campaign()
    with pytest.raises(demur.InputError, match="audit is not for a campaign"):
        open_job("job.demur", {"audit": 5})


def test_a_sheet_and_the_page_share_a_round():
    truth = write_campaign(200, alpha=0.1)
    with served(campaign_job()) as server:
        demur.campaign_next_file("job.demur", "round.csv")
        sheet = (whole := pl.read_csv("round.csv")).head(len(whole) // 2)
        reviewer = Reviewer(server.reviewers_link)
        reviewer.work(truth, until=lambda: reviewer.view["answered"] == len(sheet) - 1)
        sheet.with_columns(your_label=pl.Series(truth).gather(sheet["id"])).write_csv("round.csv")
        demur.campaign_answer_file("job.demur", "round.csv", reviewer="B")
        reviewer.work(truth)
        overview = Reviewer(server.lead_link).get("overview")
    answers = [each["answers"] for each in overview["reviewers"]]
    assert answers == [reviewer.view["answered"], len(sheet)]
    assert sum(answers) == len(entries("job.demur"))


def test_nothing_that_a_reviewer_gets_tells_the_phase_or_the_models_label():
    truth = write_scored_campaign(200, INTENTS[:12], alpha=0.1)
    with served(campaign_job()) as server:
        reviewer, rows, setups = Reviewer(server.reviewers_link), {}, []
        reviewer.next()
        while (row := reviewer.row or reviewer.next()) is not None:
            rows[number(row)] = row
            setups.append(reviewer.get("setup"))
            reviewer.answer(truth[number(row)])
    ledger, places = ledger_of(), set()
    assert ledger.progress().phase == "done"
    assert all(each == setups[0] for each in setups)
    for at, row in rows.items():
        assert row.keys() == {"ticket", "fields", "likely"}
        assert [each["name"] for each in row["fields"]] == ["id", "text"]
        assert (row["likely"], len(row["likely"])) == (sorted(row["likely"]), 5)
        if at in ledger.handed_out("audit"):
            places.add(row["likely"].index(ledger.classes.values[ledger.suggested[at]]))
    assert places == set(range(5))


def test_a_model_with_no_second_choice_is_not_the_odd_one_out():
    said = np.random.default_rng(0).choice(INTENTS[:30], 3000)
    pl.DataFrame({"id": range(3000), "predicted": said}).write_csv("pool.csv")
    demur.campaign_start_file("pool.csv", "job.demur", alpha=0.05)
    rows = demur.open_campaign("job.demur").campaign.next().tolist()
    with closing(campaign_job()) as job:
        offers = {row: job.likely(row) for row in rows}
        assert offers == {row: job.likely(row) for row in rows}
    assert all(said[row] in own and len(set(own)) == 5 for row, own in offers.items())
    times = Counter(label for own in offers.values() for label in own)
    is_rarest = [min(sorted(own), key=times.get) == said[row] for row, own in offers.items()]
    assert np.mean(is_rarest) < 0.35


def test_a_campaign_from_python_is_refused_with_a_way_on():
    campaign = demur.Campaign(alpha=0.05, features=range(400), path="job.demur")
    with pytest.raises(demur.InputError, match=r"no rows to show.*the call that began it.*known"):
        open_job("job.demur", {})
    campaign.run(lambda rows: rows > 99)
    with pytest.raises(demur.InputError, match=r"the call that began it\.$"):
        open_job("job.demur", {})


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 0), (signal.SIGTERM, 143)])
def test_a_signal_ends_the_server_and_its_trainer(sent, status, capfd):
    Path("long.wav").write_bytes(bytes(30_000_000))
    pl.DataFrame({"call": "long.wav", "size": np.arange(99) / 8}).write_csv("pool.csv")
    demur.campaign_start_file("pool.csv", "job.demur", alpha=0.05, features="size")
    demur.campaign_next_file("job.demur", "round.csv")
    with closing(Command("job.demur", "--media", ".")) as server:
        reviewer = Reviewer(server.reviewers_link)
        with reviewer.client.stream("GET", reviewer.next()["fields"][0]["value"]):
            trainer = int(subprocess.check_output(["pgrep", "-P", str(server.process.pid)]))
            server.process.send_signal(sent)
            assert server.process.wait(60) == status
    with pytest.raises(ProcessLookupError):
        os.kill(trainer, 0)
    assert not capfd.readouterr().err


def test_a_failure_to_train_is_reported_and_tried_again(monkeypatch):
    write_campaign()
    monkeypatch.setattr("demur.web.trainer.RETRY_SECONDS", 0)
    Path("pool.csv").rename("moved.csv")
    with closing(Trainer("job.demur")) as trainer:

        def fault():
            trainer.plan(0)
            while trainer.is_busy:
                time.sleep(0.02)
            return trainer.fault

        assert "is no longer at" in fault()
        Path("moved.csv").rename("pool.csv")
        assert fault() == fault() == ""
    assert len(ledger_of().rounds) == 1


class Unlucky(Reviewer):
    """Reloads, works in two tabs, and has replies lost. `saved` has what the server confirmed."""

    def __init__(self, link, name):
        super().__init__(link, name)
        self.random, self.saved, self.receipts = random.Random(name), {}, []

    def post(self, path, **body):
        for _ in range(1200):
            try:
                reply = super().post(path, **body)
                if self.random.random() > 0.1:  # or else the reply is lost
                    return reply
            except httpx.TransportError:
                time.sleep(0.1)
        raise TimeoutError

    def work(self, truth, stop):
        self.next()
        while not self.view["is_finished"] and not stop.is_set():
            if not (row := self.row) or self.random.random() < 0.1:  # a reload
                time.sleep(0.2)
                self.next()
                continue
            body = {
                "ticket": row["ticket"],
                "label": truth[number(row)],
                "receipt": secrets.token_hex(),
            }
            if self.random.random() < 0.2:  # another tab finds it in the outbox, and sends it too
                (other := threading.Thread(target=self.post, args=["answer"], kwargs=body)).start()
                self.view = self.post("answer", **body)
                other.join()
            else:
                self.view = self.post("answer", **body)
            assert number(row) not in self.saved
            self.saved[number(row)] = body["label"]
            if self.receipts and self.random.random() < 0.1:  # a request that was held up
                self.view = self.post("answer", **self.random.choice(self.receipts))
            self.receipts.append(body)


def test_twenty_reviewers_and_a_killed_server_lose_and_double_no_answer():
    outputs, truth = model_outputs(600)  # whose rounds are quick to plan
    pool = {"id": range(600), "predicted": outputs["predicted"], "confidence": outputs["scores"]}
    pl.DataFrame(pool).write_csv("pool.csv")
    demur.campaign_start_file("pool.csv", "job.demur", alpha=0.05, classes=range(200))
    truth = [*map(str, truth)]
    with closing(Command("job.demur")) as server, ThreadPoolExecutor(20) as pool:
        team = [Unlucky(server.reviewers_link, f"reviewer {at}") for at in range(20)]
        stop = threading.Event()
        working = [pool.submit(each.work, truth, stop) for each in team]
        try:
            for answers in 30, 110:
                while sum(len(each.saved) for each in team) < answers:
                    assert not any(each.done() for each in working)
                    time.sleep(0.01)
                server.close()
                server.start()
            for each in working:
                each.result(timeout=300)
        finally:
            stop.set()
    ledger = ledger_of()
    stored = [
        (row, each.answer.reviewer, str(each.answer.label))
        for row, own in entries("job.demur").items()
        for each in own
    ]
    confirmed = [(row, each.name, label) for each in team for row, label in each.saved.items()]
    assert sorted(stored) == sorted(confirmed)
    assert len({row for row, *_ in stored}) == len(stored)
    assert ledger.progress().phase == "done"
    assert sum(each.freeze is not None for each in ledger.rounds) == 1
