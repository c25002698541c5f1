"""The time from a key to the next row on the page, in Chromium, also while the model trains.

It needs chromium on PATH or in CHROMIUM.
"""

import threading
import time
from contextlib import closing

import numpy as np
from playwright.sync_api import sync_playwright

import demur
from benchmarks.processes import in_new_folder
from benchmarks.tables import scaled, show
from demur.web.campaign_job import TRAINING
from tests.web.jobs import INTENTS, Command, Reviewer, launch_chromium, messages, number

# From the key's own time to the first frame that has the next row.
STOPWATCH = """() => {
  let pressed;
  addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
  window.nextRow = () => (window.shown = new Promise((resolve) => {
    let waited = false;
    const watcher = new MutationObserver((changes) => {
      waited ||= document.getElementById("work").hidden;
      if (!document.getElementById("finished").hidden) resolve(null);
      if (!changes.some((each) => each.attributeName === "data-ticket")) return;
      watcher.disconnect();
      requestAnimationFrame(() => resolve([performance.now() - pressed, waited]));
    });
    watcher.observe(document.body, { subtree: true, attributeFilter: ["data-ticket", "hidden"] });
  }));
}"""
OTHERS_SECONDS = 3.0


def answer_slowly(reviewer, truth, stop):
    random = np.random.default_rng(list(reviewer.name.encode()))
    reviewer.next()
    while not stop.wait(random.uniform(0, 2 * OTHERS_SECONDS)):
        reviewer.answer(truth[number(reviewer.row)]) if reviewer.row else reviewer.next()


def watch(lead, training, stop):
    while not stop.wait(0.2):
        training.set() if TRAINING in lead.get("overview")["status"]["detail"] else training.clear()


def measure(browser, rows, others, answers):
    """Return the milliseconds of each answer by what went on meanwhile, and those of any waits."""
    pool, truth = messages(rows)
    pool.write_csv("pool.csv")
    demur.campaign_start_file("pool.csv", "job.demur", alpha=0.005, text="message", classes=INTENTS)
    times = {"idle": [], "training": [], "waited for": []}
    stop, training = threading.Event(), threading.Event()
    with closing(Command("job.demur")) as server, browser.new_page() as page:
        page.goto(server.reviewers_link)
        page.get_by_label("Your name").fill("timed")
        page.keyboard.press("Enter")
        page.locator("#work").wait_for(timeout=600_000)
        page.evaluate(STOPWATCH)
        team = [Reviewer(server.reviewers_link, f"reviewer {at}") for at in range(others)]
        threads = [threading.Thread(target=answer_slowly, args=[own, truth, stop]) for own in team]
        threads.append(
            threading.Thread(target=watch, args=[Reviewer(server.lead_link), training, stop])
        )
        for thread in threads:
            thread.start()
        for _ in range(answers):
            page.keyboard.insert_text(truth[int(page.locator("#row dd").first.inner_text())])
            time.sleep(0.1)
            page.evaluate("void nextRow()")
            page.keyboard.press("Enter")
            if (shown := page.evaluate("shown")) is None:
                break
            during = "training" if training.is_set() else "idle"
            times["waited for" if shown[1] else during].append(shown[0])
        stop.set()
        for thread in threads:
            thread.join()
    return times


def next_row():
    yield "the learner is", "answers", "median", "longest"
    with in_new_folder(), sync_playwright() as playwright:
        times = measure(launch_chromium(playwright), 100_000, scaled(19), scaled(300))
    for during, own in times.items():
        if own:
            yield during, len(own), f"{np.median(own):,.0f} ms", f"{max(own):,.0f} ms"


if __name__ == "__main__":
    show(next_row)
