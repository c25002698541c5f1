"""Who may ask for what."""

from pathlib import Path
from urllib.parse import urlsplit

import httpx
import polars as pl
import pytest

import demur
from demur.web.guard import ANY_ADDRESS, Guard
from demur.web.opening import open_job
from demur.web.showing import Display
from tests.web.jobs import (
    TRANSPORT,
    Reviewer,
    campaign_job,
    entries,
    served,
    write_decisions,
    write_media,
)


@pytest.fixture
def server():
    write_decisions()
    with served(open_job("decisions.csv", {})) as running:
        yield running


def status(link, **request):
    return httpx.request(
        "POST" if "json" in request else "GET", link, **request, **TRANSPORT
    ).status_code


def test_every_request_needs_a_token(server):
    link = urlsplit(server.reviewers_link)
    assert link.hostname == "127.0.0.1"
    assert server.is_private
    for path in "", "static/label.js", "api/setup":
        assert status(server.reviewers_link + path) == 200
        for start in "/", f"/{'0' * 32}/", link.path[:-2] + "/", "/é/":
            assert status(f"http://{link.netloc}{start}{path}") == 403
    assert status(server.reviewers_link[:-1], follow_redirects=True) == 200


def test_only_the_leads_link_shows_results(server):
    for path in (
        "progress",
        "api/overview",
        "api/outcome",
        "export/labels.csv",
        "export/report.html",
    ):
        assert (status(server.reviewers_link + path), status(server.lead_link + path)) == (404, 200)
    ruling = {
        "ticket": Reviewer(server.reviewers_link).next()["ticket"],
        "label": "cat",
        "receipt": "1",
    }
    assert status(server.reviewers_link + "api/ruling", json=ruling) == 404
    assert status(server.reviewers_link + "api/guidelines", json={"text": "x"}) == 404
    assert status(server.lead_link + "export/decisions.csv") == 404
    assert urlsplit(server.lead_link).path[1:-1] not in str(
        Reviewer(server.reviewers_link).get("setup")
    )


def test_other_hosts_and_origins_are_refused(server):
    link, own = server.reviewers_link, urlsplit(server.reviewers_link)

    def asking(**headers):
        return status(
            link + "api/next",
            json={"name": "A"},
            headers={k.replace("_", "-"): v for k, v in headers.items()},
        )

    assert asking(origin=f"http://{own.netloc}", sec_fetch_site="same-origin") == 200
    assert asking(host="localhost:9000", origin="http://localhost:9000") == 200  # through a tunnel
    for host in "site.example", "127.0.0.1.site.example", "192.0.2.1", "[", "*":
        assert asking(host=host) == 403
    for origin in "http://site.example", "null", "http://127.0.0.1:1":
        assert asking(origin=origin) == 403
    assert asking(sec_fetch_site="cross-site") == asking(sec_fetch_site="same-site") == 403
    assert asking(content_type="text/plain") == 415
    from_a_mail = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    assert status(link, headers=from_a_mail) == 200
    assert status(link, headers=from_a_mail | {"sec-fetch-dest": "iframe"}) == 403


def test_the_links_name_the_given_host():
    write_decisions()
    with served(open_job("decisions.csv", {}), host="localhost") as server:
        assert urlsplit(server.reviewers_link).hostname == "localhost"
        assert (status(server.reviewers_link), server.is_private) == (200, True)


def test_on_every_address_it_answers_to_numbers_and_to_its_own_names():
    allows = Guard({}, ["Desk", ANY_ADDRESS])._is_allowed
    assert all(map(allows, ["desk:80", "192.0.2.1:80", "[2001:db8::1]:80"]))
    assert not any(map(allows, ["site.example", "*", ""]))


def test_a_bad_request_is_refused_and_keeps_nothing(server):
    ticket = Reviewer(server.reviewers_link).next()["ticket"]
    good = {"name": "A", "ticket": ticket, "label": "cat", "receipt": "1"}
    other = f"{int(ticket[:16], 16) ^ 1:016x}{ticket[16:]}"
    faults = [{"ticket": each} for each in (other, "", "é", "5", 5)]
    faults += [{"name": each} for each in (" ", "a\0", "n" * 61, "the lead's ruling")]
    for fault in [
        *faults,
        {"label": " "},
        {"label": 1},
        {"receipt": ""},
        {"note": "n" * (1 << 20)},
    ]:
        assert status(server.reviewers_link + "api/answer", json=good | fault) == 400
    assert not entries("decisions.csv.answers")


def test_links_last_until_new_ones_are_asked_for():
    write_decisions()
    with served(open_job("decisions.csv", {})) as first:
        pass
    with served(open_job("decisions.csv", {})) as second:
        assert (first.lead_link, first.reviewers_link) == (second.lead_link, second.reviewers_link)
        with served(open_job("decisions.csv", {})) as beside:
            port = urlsplit(second.lead_link).port
            assert (second.lost_port, beside.lost_port) == (0, port)
        with (
            pytest.raises(demur.InputError, match=f"127.0.0.1, port {port}: another program"),
            served(open_job("decisions.csv", {}), port=port),
        ):
            pass
    with served(open_job("decisions.csv", {}), new_links=True, port=port) as third:
        assert [status(each.lead_link) for each in (first, third)] == [403, 200]


def test_only_media_that_the_pool_names_inside_the_folder_are_served():
    write_media(media := Path("media"))
    Path("outside.png").write_bytes(b"outside")
    (media / "link.png").symlink_to(Path("outside.png").absolute())
    (media / "notes.txt").write_text("no medium")
    inside = [
        "ramp.png",
        "media/ramp.png",
        "media\\ramp.png",
        str(media.absolute() / "ramp.png"),
        "tone.wav",
    ]
    outside = [
        "outside.png",
        "../outside.png",
        "link.png",
        str(Path("outside.png").absolute()),
        "gone.png",
        "n" * 999 + ".png",
    ]
    files = [*inside, *outside, "notes.txt", "http://site.example/a.png"]
    pl.DataFrame({"file": files, "size": [row / 8 for row in range(len(files))]}).write_csv(
        "pool.csv"
    )
    demur.campaign_start_file(
        "pool.csv", "job.demur", alpha=0.05, features="size", columns=["file"]
    )
    job = campaign_job()
    assert Display(job, None).file(0, 0) is None
    kinds = [Display(job, media).fields(row, "")[0].kind for row in range(len(files))]
    assert kinds == ["image"] * 4 + ["sound"] + ["missing"] * len(outside) + ["text"] * 2
    with served(job, media) as running:
        desk, get = running.desk, Reviewer(running.reviewers_link).client.get
        replies = [get(f"media/{desk.ticket(row)}/0") for row in range(len(files))]
        assert [each.status_code for each in replies] == [200] * 5 + [404] * 8
        assert replies[0].content == (media / "ramp.png").read_bytes()
        assert "sandbox" in replies[0].headers["content-security-policy"]
        assert get(f"media/{desk.ticket(4)}/0", headers={"range": "bytes=0-3"}).content == b"RIFF"
        assert (
            get(f"media/{desk.ticket(0)}/1").status_code == get("media/ramp.png").status_code == 404
        )
        assert get("media/0/0").status_code == 400
