"""The page in Chromium, by keyboard alone."""

import os
import re
from pathlib import Path

import polars as pl
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from demur.web.opening import open_job
from tests.review.values import decide
from tests.web.jobs import (
    CHROMIUM,
    INTENTS,
    NO_CHROMIUM,
    PETS,
    Reviewer,
    campaign_job,
    entries,
    launch_chromium,
    number,
    served,
    write_campaign,
    write_decisions,
    write_media,
    write_scored_campaign,
)

pytestmark = [
    pytest.mark.services,
    pytest.mark.skipif(not (CHROMIUM or os.environ.get("DEMUR_NEEDS_BROWSER")), reason=NO_CHROMIUM),
]
expect.set_options(timeout=30_000)
ANSWERS = "decisions.csv.answers"
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield launch_chromium(playwright)


@pytest.fixture
def browser(chromium):
    """Fails a test on a script's error, a pop-up, or a request to anywhere but the server."""
    faults = []
    with chromium.new_context(viewport={"width": 360, "height": 640}) as context:
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        context.on("request", lambda own: "://127.0.0.1:" in own.url or faults.append(own.url))
        context.on(
            "console", lambda own: "Content Security" in own.text and faults.append(own.text)
        )
        yield context
    assert not faults


def enter(browser, link, name="A"):
    page = browser.new_page()
    page.goto(link)
    if name:
        expect(page.get_by_label("Your name")).to_be_focused()
        page.keyboard.type(name + "\n")
    expect(page.locator("#work")).to_be_visible()
    return page


def shown(page):
    return page.locator("#row").get_attribute("data-ticket")


def give(page, keys, count):
    """Type, and wait until the server has so many answers."""
    page.keyboard.press(keys) if "+" in keys else page.keyboard.type(keys)
    expect(page.locator("#count")).to_have_text(re.compile(f"^{count} answer"))
    expect(page.locator("body.saving")).to_have_count(0)


def labels(path=ANSWERS):
    given = sorted(
        (each for own in entries(path).values() for each in own), key=lambda each: each.delivery
    )
    return [each.answer.label for each in given]


def check_looks(page):
    """It passes axe-core, and fits a narrow screen."""
    is_loaded = page.evaluate("'axe' in window")  # which takes longer than a check
    results = (Axe("0") if is_loaded else Axe()).run(page)
    assert not results.violations_count, results.generate_report()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_keys_search_undo_history_note_and_new_class(browser):
    write_decisions(classes=INTENTS, alpha=0.1)
    with served(open_job("decisions.csv", {})) as server:
        page = browser.new_page()
        page.goto(server.reviewers_link)
        expect(page.get_by_label("Your name")).to_be_focused()
        check_looks(page)
        page.keyboard.type("A\n")
        expect(page.locator("#picks [data-label]")).to_have_count(5)
        first, offered = shown(page), page.locator("#picks span").all_inner_texts()
        assert offered == sorted(offered)
        check_looks(page)

        give(page, "2", 1)
        assert shown(page) != first
        give(page, "Control+z", 0)
        assert shown(page) == first
        page.keyboard.type("not loan")
        expect(page.get_by_role("option").first).to_have_text("loan_not_recognised")
        check_looks(page)
        give(page, "\n", 1)
        give(page, "refnud fee\n", 2)
        page.keyboard.type("cannot")
        expect(page.get_by_role("option").first).to_have_text("cannot tell")
        page.keyboard.press("Escape")
        give(page, ";1 or 2?\n?", 3)
        give(page, "Control+z", 2)
        expect(page.get_by_label("Note")).to_have_value("1 or 2?")
        give(page, "?", 3)
        page.keyboard.type("gift\n")
        expect(page.get_by_role("option").last).to_contain_text("Once more")
        give(page, "\n", 4)

        page.keyboard.type("<")
        expect(page.locator("#answers button").first).to_be_focused()
        expect(page.locator("#answers li").nth(1)).to_contain_text("Note: 1 or 2?")
        check_looks(page)
        for key in [*["ArrowDown"] * 3, "Enter"]:
            page.keyboard.press(key)
        expect(page.locator("#correcting")).to_contain_text("loan_not_recognised")
        assert shown(page) == first
        page.emulate_media(color_scheme="dark")
        check_looks(page)
        page.keyboard.type("gif\n")
        expect(page.locator("#correcting")).to_be_hidden()
    assert labels() == [
        offered[1],
        None,
        "loan_not_recognised",
        "refund_fee",
        "cannot tell",
        None,
        "cannot tell",
        "gift",
        "gift",
    ]


def test_a_digit_never_gives_another_class_than_it_spells(browser):
    for classes, keys, given in [
        (["0", "1", "2"], ["1", "0"], ["1", "0"]),
        (["2", "10", "30"], ["2\n", "Shift+Digit3"], ["2", "30"]),
        (list(map(str, range(1000))), ["3\n", "999\n"], ["3", "999"]),
    ]:
        pl.DataFrame({"text": list("abcdef")}).write_csv("batch.csv")
        with served(open_job("batch.csv", {"sample": 5, "classes": classes})) as server:
            page = enter(browser, server.reviewers_link)
            for count, each in enumerate(keys, 1):
                give(page, each, count)
            page.close()
        assert labels("batch.csv.answers") == given
        Path("batch.csv.answers").unlink()


def test_lost_connections_reloads_and_two_tabs_lose_and_double_nothing(browser):
    write_decisions()
    with served(open_job("decisions.csv", {})) as server:
        page = enter(browser, server.reviewers_link)
        first = shown(page)
        page.route("**/api/answer", lambda route: route.abort())
        page.keyboard.type("13")  # the second is for a row that nobody has seen
        expect(page.get_by_role("alert")).to_contain_text("No connection")
        assert (shown(page), labels()) == (first, [])
        page.close()
        page = enter(browser, server.reviewers_link, name=None)
        assert (shown(page) != first, labels()) == (True, ["cat"])

        def lose_reply(route):
            route.fetch()
            route.abort()

        page.route("**/api/answer", lose_reply, times=2)
        give(page, "2", 2)
        held = shown(page)
        page.reload()
        other = enter(browser, server.reviewers_link, name=None)
        expect(page.locator("#row")).to_have_attribute("data-ticket", held)
        assert shown(other) == held
        give(other, "3", 3)
        expect(page.locator("#row")).to_have_attribute("data-ticket", shown(other))
        page.close()
    other.keyboard.type("1")
    expect(other.get_by_role("alert")).to_contain_text("No connection")
    with served(open_job("decisions.csv", {})):
        give(other, "", 4)
        expect(other.get_by_role("alert")).to_be_empty()
    assert labels() == ["cat", "dog", "fox", "cat"]
    assert len(entries(ANSWERS)) == 4


def test_images_sounds_long_texts_and_a_break(browser):
    write_media(Path("media"))
    write_decisions(
        photo="ramp.png", call="tone.wav", lost="gone.png", text="A long text. " * 500 + "x" * 300
    )
    with served(open_job("decisions.csv", {}), "media") as server:
        browser.clock.install()
        page = enter(browser, server.reviewers_link)
        expect(page.locator("#row img")).to_have_js_property("naturalWidth", 64)
        expect(page.locator("#row img")).to_be_in_viewport(ratio=1)
        expect(page.locator("#row audio")).to_have_js_property("duration", 5)
        expect(page.locator("#row")).to_contain_text("gone.png is not in the folder")
        page.locator("audio").evaluate("sound => { sound.loop = true; return sound.play(); }")
        page.keyboard.press("Space")
        expect(page.locator("#row audio")).to_have_js_property("paused", True)
        expect(page.get_by_role("button", name="fox")).to_be_in_viewport(ratio=1)
        check_looks(page)
        page.keyboard.press("PageDown")
        assert page.locator("#row").evaluate("row => row.scrollTop") > 0

        page.clock.fast_forward("11:00")
        expect(page.get_by_role("button", name="Carry on")).to_be_focused()
        page.keyboard.press("Enter")
        expect(page.locator("#work")).to_be_visible()
        give(page, "1", 1)


def test_the_leads_view_and_that_text_stays_text(browser):
    truth = write_campaign(200, alpha=0.1)
    with served(campaign_job()) as server:
        a, b = Reviewer(server.reviewers_link, "<b>A</b>"), Reviewer(server.reviewers_link, "B")
        a.next()
        row = a.next()
        a.answer(MARKUP, note=MARKUP)
        b.answer("cat", row)
        b.answer(truth[number(b.row)])
        lead = browser.new_page()
        lead.goto(server.lead_link + "progress")
        expect(lead.locator("#reviewers")).to_contain_text("<b>A</b>")
        expect(lead.locator("#notes")).to_contain_text(MARKUP)
        expect(lead.locator("#link")).to_have_value(server.reviewers_link)
        check_looks(lead)
        lead.get_by_label("Guidelines").fill(f"# Pets\n- **Ears** first\n\n{MARKUP}")
        lead.get_by_role("button", name="Save for all").press("Enter")
        expect(lead.locator("#saved")).to_have_text("Saved.")
        lead.get_by_role("button", name="cat B").press("Enter")
        expect(lead.locator("#conflicts-card")).to_be_hidden()

        page = enter(browser, server.lead_link, "B")
        expect(page.get_by_role("heading", name="Pets")).to_be_visible()
        expect(page.locator("#guidelines")).to_contain_text(MARKUP)
        check_looks(page)
        page.keyboard.press("Escape")
        expect(page.locator("#picks")).to_contain_text(MARKUP)
        page.keyboard.press("Control+z")  # the lead can correct an answer, and not withdraw it
        expect(page.locator("#correcting")).to_be_visible()
        page.keyboard.press("Escape")
        a.answer(truth[number(a.row)])
        while not b.view["is_finished"]:
            for each in a, b:
                each.work(truth, until=lambda each=each: not each.row)
        page.reload()
        expect(page.get_by_role("heading", name="Nothing is left")).to_be_visible()
        check_looks(page)

        expect(lead.get_by_role("heading", name="The certificate holds")).to_be_visible()
        expect(lead.locator("#outcome")).to_contain_text("true share")
        check_looks(lead)
        with lead.expect_download() as download:
            lead.get_by_role("button", name="Download as CSV").press("Enter")
        assert pl.read_csv(download.value.path())["demur_final_label"][number(row)] == "cat"


def test_a_campaign_with_second_opinions_a_tie_and_a_ruling_by_keyboard(browser, chromium):
    truth = write_scored_campaign(120, alpha=0.1, second_opinions=True)

    def work(name):
        """Answer all that there is, as the page would, and tell whether the campaign is done."""
        own = Reviewer(server.reviewers_link, name)
        own.work(truth, until=lambda: not (own.row or own.next()))
        return own.view["is_finished"]

    def press(page, slip=0):
        label = PETS.index(truth[int(page.locator("#row dd").first.inner_text())]) + slip
        give(page, str(label % 3 + 1), 1)

    with served(campaign_job()) as server, chromium.new_context() as elsewhere:
        press(a := enter(browser, server.reviewers_link))
        assert not work("A")
        a.reload()
        expect(a.get_by_text("If you work alone")).to_be_visible()
        check_looks(a)
        lead = elsewhere.new_page()
        lead.goto(server.lead_link + "progress")
        expect(lead.locator("#standing")).to_contain_text("One person cannot finish this")
        a.close()
        press(b := enter(elsewhere, server.lead_link, "B"), slip=1)
        assert not work("B")
        expect(lead.locator("#conflicts > li")).to_have_count(1)
        while not lead.evaluate("document.activeElement.matches('.ruling > button')"):
            lead.keyboard.press("Tab")
        lead.keyboard.press("Enter")
        expect(lead.locator("#conflicts-card")).to_be_hidden()
        b.close()
        assert any(map(work, "AB" * 20))
        expect(lead.get_by_role("heading", name="The certificate holds")).to_be_visible()


def test_markup_in_a_row_stays_text(browser):
    write_decisions(text=MARKUP, **{"<i>name</i>": "</dd><h1>"})
    with served(open_job("decisions.csv", {})) as server:
        page = enter(browser, server.reviewers_link)
        for text in MARKUP, "<i>name</i>", "</dd><h1>":
            expect(page.locator("#row")).to_contain_text(text)
        give(page, "1", 1)
        page.keyboard.type("<")
        expect(page.locator("#answers")).to_contain_text(MARKUP)


def test_an_open_value_is_confirmed_edited_or_typed(browser):
    decide()
    with served(open_job("decisions.csv", {})) as server:
        page, expected = enter(browser, server.reviewers_link), []
        assert not Axe().run(page).violations_count
        for keys, answer in (("\n", "{}"), ("/?9\n", "{}?9"), ("=1;2\n", "=1;2")):
            expected.append(answer.format(page.locator("#proposed-value").inner_text()))
            page.keyboard.type(keys)
            expect(page.locator("#last")).to_have_text(f"Saved {expected[-1]}")
            expect(page.locator("body")).not_to_have_class("saving")
        page.keyboard.press("Delete")
        expect(page.locator("#last")).to_have_text("Saved (empty)")
    assert [own[0].answer.label for own in entries(ANSWERS).values()] == [*expected, "(empty)"]
