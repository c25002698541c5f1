"""The time from a key to the next row on the page, in Chromium, also while the model trains.

Needs the dev extra, and chromium on PATH or in CHROMIUM.
"""

import argparse
import os
import tempfile
import threading
import time
import wave
from contextlib import chdir, closing
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.image import imsave
from playwright.sync_api import sync_playwright

import demur
from demur.web.campaign_job import TRAINING
from tests.web.jobs import INTENTS, Command, Reviewer, launch_chromium, messages, number

# From the key's own time to the first frame that has the next row, with its image or sound loaded.
STOPWATCH = """() => {
  let pressed;
  addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
  window.nextRow = () => (window.shown = new Promise((resolve) => {
    let waited = false;
    const watcher = new MutationObserver(async (changes) => {
      waited ||= document.getElementById("work").hidden;
      if (!document.getElementById("finished").hidden) resolve(null);
      if (!changes.some((each) => each.attributeName === "data-ticket")) return;
      watcher.disconnect();
      const [image, sound] = ["#row img", "#row audio"].map((own) => document.querySelector(own));
      if (image?.complete === false) await new Promise((then) => (image.onload = then));
      if (sound?.readyState < 3) await new Promise((then) => (sound.oncanplay = then));
      requestAnimationFrame(() => resolve([performance.now() - pressed, waited]));
    });
    watcher.observe(document.body, { subtree: true, attributeFilter: ["data-ticket", "hidden"] });
  }));
}"""
OTHERS_SECONDS = 3.0
FILES = {"text": None, "image": "noise.jpg", "sound": "noise.wav"}


def write_files():
    """Each row's file has an address of its own, so the browser's cache does not help."""
    random = np.random.default_rng(0)
    Path("media").mkdir()
    imsave("media/noise.jpg", random.random((768, 1024, 3)))
    with wave.open("media/noise.wav", "wb") as sound:
        sound.setparams((1, 2, 16_000, 0, "NONE", ""))
        sound.writeframes(random.integers(-99, 99, 160_000, "<i2").tobytes())


def answer_slowly(reviewer, truth, stop):
    random = np.random.default_rng(list(reviewer.name.encode()))
    reviewer.next()
    while not stop.wait(random.uniform(0, 2 * OTHERS_SECONDS)):
        reviewer.answer(truth[number(reviewer.row)]) if reviewer.row else reviewer.next()


def watch(lead, training, stop):
    while not stop.wait(0.2):
        training.set() if TRAINING in lead.get("overview")["status"]["detail"] else training.clear()


def measure(browser, kind, rows, others, answers):
    """Return the milliseconds of each answer by what went on meanwhile, and those of any waits."""
    pool, truth = messages(rows)
    (pool.with_columns(file=pl.lit(FILES[kind])) if FILES[kind] else pool).write_csv("pool.csv")
    state, media = f"{kind}-{others}.demur", ["--media", "media"] if FILES[kind] else []
    demur.campaign_start_file("pool.csv", state, alpha=0.005, text="message", classes=INTENTS)
    times = {"not training": [], "training": [], "waited for a round": []}
    stop, training = threading.Event(), threading.Event()
    with closing(Command(state, *media)) as server, browser.new_page() as page:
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
            during = "training" if training.is_set() else "not training"
            times["waited for a round" if shown[1] else during].append(shown[0])
        stop.set()
        for thread in threads:
            thread.join()
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--others", type=int, nargs="+", default=[0, 19], help="other reviewers")
    parser.add_argument("--answers", type=int, default=700)
    parser.add_argument("--kinds", nargs="+", choices=FILES, default=list(FILES))
    options = parser.parse_args()
    print("| rows | reviewers | meanwhile | answers | median | 95th percentile | longest |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder), sync_playwright() as playwright:
        browser = launch_chromium(playwright)
        write_files()
        for kind, others in product(options.kinds, options.others):
            times = measure(browser, kind, options.rows, others, options.answers)
            for during, own in times.items():
                if own:
                    spread = " | ".join(f"{ms:.0f} ms" for ms in np.percentile(own, [50, 95, 100]))
                    print(f"| {kind} | {others + 1} | {during} | {len(own)} | {spread} |")
    print(f"\n{options.rows:,} rows, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
