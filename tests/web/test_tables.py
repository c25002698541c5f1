"""A review and a sample on the page."""

import io
import shlex
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

import demur
from demur.cli import app
from demur.pipeline.safeguards import PROTOCOL
from demur.web import desk
from demur.web.opening import open_job
from tests.web.jobs import INTENTS, PETS, Reviewer, entries, number, scored, served, write_decisions


def command(line, status=0):
    result = CliRunner().invoke(app, shlex.split(line))
    assert result.exit_code == status, result.output
    return " ".join(result.output.split())


def download(server, name):
    reply = Reviewer(server.lead_link).client.get(f"export/{name}").raise_for_status()
    return pl.read_csv(io.BytesIO(reply.content))


def test_a_review_gives_what_its_sheet_would():
    truth = write_decisions()
    with served(open_job("decisions.csv", {"audit": 20})) as server:
        reviewer = Reviewer(server.reviewers_link)
        reviewer.work(truth, until=lambda: reviewer.view["answered"] == 30)
    with served(open_job("decisions.csv", {})) as server:  # resumed, with the same audit
        reviewer.work(truth)
        labels, lead = download(server, "labels.csv"), Reviewer(server.lead_link)
        assert lead.get("overview")["status"]["is_done"]
        assert "With 95% confidence, at most" in str(lead.get("outcome"))
    demur.review_file("decisions.csv", "sheet.csv", audit=20)
    sheet = pl.read_csv("sheet.csv")
    sheet.with_columns(your_label=pl.Series(truth).gather(sheet["id"])).write_csv("sheet.csv")
    demur.merge_file("decisions.csv", "sheet.csv", "merged.csv")
    assert labels.equals(pl.read_csv("merged.csv"))
    assert "Wrote out.csv Wrote out.html" in command(
        "serve decisions.csv --export out.csv --report out.html"
    )
    assert labels.equals(pl.read_csv("out.csv"))
    assert "<h1>" in Path("out.html").read_text()


def test_the_lead_is_told_when_the_promise_has_broken():
    write_decisions(alpha=0.1)
    with served(open_job("decisions.csv", {})) as server:
        Reviewer(server.reviewers_link).work(["cannot tell"] * 200)
        assert "promise has broken" in Reviewer(server.lead_link).get("outcome")["alarms"][0]


def test_nothing_tells_an_audit_row_or_the_models_label():
    truth = write_decisions(classes=INTENTS[:12], alpha=0.05)
    decided = pl.read_csv("decisions.csv")
    with served(open_job("decisions.csv", {"audit": 15})) as server:
        reviewer, accepted, places = Reviewer(server.reviewers_link), [], set()
        row = reviewer.next()
        while row:
            assert reviewer.view.keys() == {
                "name",
                "rows",
                "is_finished",
                "answered",
                "last",
                "revision",
            }
            assert row.keys() == {"ticket", "fields", "likely"}
            assert [each["name"] for each in row["fields"]] == ["id", "text"]
            assert row["likely"] == sorted(row["likely"])
            assert len(row["likely"]) == 5
            places.add(row["likely"].index(decided["demur_suggestion"][number(row)]))
            accepted.append(decided["demur_accepted"][number(row)])
            row = reviewer.answer(truth[number(row)])
    assert places == set(range(5))
    assert sum(accepted) == 15
    assert sorted(accepted) != accepted != sorted(accepted, reverse=True)


def test_no_two_get_one_row_and_an_abandoned_one_comes_back(monkeypatch):
    write_decisions()
    with served(open_job("decisions.csv", {})) as server:
        a, b, c, d = (Reviewer(server.reviewers_link, name) for name in "ABCD")
        first = a.next()
        assert a.next() == first == Reviewer(server.reviewers_link, " a ").next() != b.next()
        monkeypatch.setattr(desk, "GRACE_SECONDS", 0)
        a.post("leave")
        assert c.next() == first != a.next()
        later = time.time() + desk.LEASE_SECONDS
        monkeypatch.setattr(time, "time", lambda: later)
        assert d.next() == first


def test_undo_correction_notes_and_new_classes():
    write_decisions()
    with served(open_job("decisions.csv", {})) as server:
        a, lead = Reviewer(server.reviewers_link), Reviewer(server.lead_link)
        first = a.next()
        second = a.answer("wolff", receipt="once")
        assert a.get("setup")["classes"] == [*PETS, "wolff"]
        assert a.answer(None, first) == first
        assert (a.view["answered"], a.get("setup")["classes"]) == (0, PETS)
        assert a.answer("Wolf", note="=1+1") == second
        third = a.answer("wolf ")
        a.answer("Can't tell")
        a.answer("wolff", first, receipt="once")  # a repeat that comes late
        a.answer("DOG", second)
        history = [(each["label"], each["note"]) for each in a.post("history")]
        assert history == [("dog", None), ("cannot tell", None), ("Wolf", "=1+1")]
        assert a.post("row", ticket=third["ticket"])["label"] == "cannot tell"
        overview = lead.get("overview")
        assert (overview["added"], overview["notes"][0]["note"]) == (["Wolf"], "=1+1")
        assert overview["reviewers"][0]["cannot_tell"] == [1, 3]
        labels = download(server, "labels.csv")[[number(each) for each in (first, second, third)]]
        assert labels["demur_final_label"].to_list() == ["Wolf", "dog", "cannot tell"]


def test_a_review_gets_second_opinions_if_its_hold_out_had_them():
    holdout, labels = scored(400, PETS, seed=1)
    holdout = holdout.with_columns(truth=pl.Series(labels), **{PROTOCOL: pl.lit("second opinions")})
    demur.decide_file(holdout, scored(200, PETS)[0], "decisions.csv", alpha=0.02)
    with closing(open_job("decisions.csv", {})) as job:
        assert job.second_opinions


def test_second_opinions_and_a_ruling():
    write_decisions()
    said = pl.read_csv("decisions.csv")["demur_suggestion"]
    with served(open_job("decisions.csv", {"second_opinions": True})) as server:
        a, b = Reviewer(server.reviewers_link, "A"), Reviewer(server.reviewers_link, "B")
        lead, row = Reviewer(server.lead_link), a.next()
        own, other = said[number(row)], next(each for each in PETS if each != said[number(row)])
        assert a.answer(other) != row
        assert "1 row waits for a second opinion" in lead.get("overview")["status"]["warnings"][0]
        assert b.next() == row
        b.answer(own)
        assert "1 row waits on the page" in str(lead.get("outcome"))
        (conflict,) = lead.get("overview")["conflicts"]
        assert dict(conflict["answers"]) == {other: ["A"], own: ["B"]}
        lead.post("ruling", ticket=row["ticket"], label=other, receipt="1")
        overview = lead.get("overview")
        assert not overview["conflicts"]
        shown = [
            (each["name"], each["with_others"], each["with_model"])
            for each in overview["reviewers"]
        ]
        assert shown == [("A", [0, 1], [0, 1]), ("B", [0, 1], [1, 1])]
        assert download(server, "labels.csv")["demur_final_label"][number(row)] == other


def test_the_sample_of_a_plan_becomes_a_holdout():
    batch, truth = scored(100)
    batch.write_csv("batch.csv")
    demur.plan_file(batch="batch.csv", sample=25, output="sample.csv", seed=3, columns=["id"])
    with served(open_job("batch.csv", {"handout": "sample.csv"})) as server:
        reviewer = Reviewer(server.reviewers_link)
        assert len(reviewer.next()["fields"]) == 1
        reviewer.answer(truth[number(reviewer.row)])
        assert "24 sampled rows have no label" in command("serve batch.csv --export h.csv", 2)
        assert not Reviewer(server.lead_link).get("overview")["status"]["files"]
        reviewer.work(truth)
        holdout, rest = download(server, "holdout.csv"), download(server, "rest.csv")
    assert holdout["id"].to_list() == sorted(pl.read_csv("sample.csv")["id"])
    assert holdout["true_label"].to_list() == [truth[row] for row in holdout["id"]]
    assert sorted([*holdout["id"], *rest["id"]]) == list(range(100))
    command("serve batch.csv --sample 25 --seed 3 --export h.csv --rest r.csv")
    assert pl.read_csv("h.csv").equals(holdout)


def test_answers_stay_tied_to_their_table():
    write_decisions()
    with served(open_job("decisions.csv", {})) as server:
        reviewer = Reviewer(server.reviewers_link)
        old = reviewer.next()
    with served(open_job("decisions.csv", {"audit": 5})) as server:  # nothing is answered yet
        body = {"name": "A", "ticket": old["ticket"], "label": "cat", "receipt": "1"}
        assert reviewer.client.post("api/answer", json=body).status_code == 400
        reviewer.next()
        reviewer.answer("cat")
        before = Path("decisions.csv").read_text()
        Path("decisions.csv").write_text(before.replace("Somebody", "Nobody"))
        assert "has changed" in Reviewer(server.lead_link).client.get("export/labels.csv").text
    assert "are to another table" in command("serve decisions.csv", 2)
    Path("decisions.csv").write_text(before)
    assert "begun with --audit 5" in command("serve decisions.csv --audit 9", 2)
    assert "begun without --second-opinions" in command("serve decisions.csv --second-opinions", 2)
    assert "Serve that table" in command("serve decisions.csv.answers", 2)
    assert len(entries("decisions.csv.answers")) == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("batch.csv", "label a random sample of it with --sample"),
        ("batch.csv --sample 101", "too few"),
        ("batch.csv --sample 9 --audit 9", "--audit is for decisions"),
        ("batch.csv --sample 9 --report a.html", "goes with --export"),
        ("batch.csv --sample 9 --answers batch.csv", "Cannot keep answers in batch.csv"),
        ("batch.csv sample.csv --seed 1", "cannot be given beside sample.csv"),
        ("other.csv sample.csv", "sample.csv was not made from other.csv"),
        ("'b*.csv' --sample 9", "Name one with --answers"),
        ("sample.csv", "is a sheet"),
        ("gone.csv", "gone.csv"),
        ("gone.demur", "There is no campaign"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_no_file(line, message):
    scored(100)[0].write_csv("batch.csv")
    scored(100, seed=5)[0].write_csv("other.csv")
    demur.plan_file(batch="batch.csv", sample=9, output="sample.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in command(f"serve {line} --no-browser", 2)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_answer_that_cannot_be_written_is_not_acknowledged():
    write_decisions()
    job = open_job("decisions.csv", {})
    with served(job) as server:
        reviewer = Reviewer(server.reviewers_link)
        body = {"name": "A", "ticket": reviewer.next()["ticket"], "label": "cat", "receipt": "1"}
        with job.store.transaction() as database:
            database.set_authorizer(
                lambda action, *_: (
                    sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_INSERT else sqlite3.SQLITE_OK
                )
            )
        assert reviewer.client.post("api/answer", json=body).status_code == 503
        database.set_authorizer(None)
        assert reviewer.post("answer", **body)["answered"] == 1
