"""Made-up tables to serve, and simulated reviewers to answer them."""

import os
import re
import secrets
import shutil
import subprocess
import sys
import threading
import time
import wave
from contextlib import closing, contextmanager
from itertools import product
from pathlib import Path

import httpx
import numpy as np
import polars as pl

import demur
from demur.answers.store import AnswerStore
from demur.web.campaign_job import CampaignJob
from demur.web.desk import Desk
from demur.web.server import Server
from demur.web.showing import Display

THINGS = (
    "account",
    "address",
    "card",
    "deposit",
    "invoice",
    "loan",
    "password",
    "payment",
    "refund",
    "statement",
    "transfer",
)
TROUBLES = {
    "blocked": ["My {} has been blocked since Monday", "Why did you freeze my {}"],
    "cancel": ["Please cancel the {} that I set up last week", "I no longer want this {}"],
    "change": ["How can I change the details of my {}", "I would like to update my {}"],
    "delayed": ["I have been waiting nine days for my {}", "The {} is still shown as pending"],
    "fee": ["I was charged extra for the {}", "What does a second {} cost"],
    "missing": ["I cannot find my {} anywhere in the app", "My {} seems to have vanished"],
    "not_recognised": ["There is a {} here that is not mine", "Somebody else made this {}"],
}
ENDINGS = [
    ", and nobody picks up the phone.",
    ". Could you look into it today?",
    ". I am abroad until Friday, so please write.",
    ". Thanks!",
]
INTENTS = [f"{thing}_{trouble}" for thing, trouble in product(THINGS, TROUBLES)]
PETS = ["cat", "dog", "fox"]
CHROMIUM = shutil.which(os.environ.get("CHROMIUM") or "chromium")
NO_CHROMIUM = "needs chromium on PATH, or its path in CHROMIUM: see .ci/install-chromium"


def messages(rows, seed=0):
    """Return a bank's messages, and the class of each among 77."""
    random = np.random.default_rng(seed)
    truth = random.choice(INTENTS, rows).tolist()
    texts = []
    for thing, trouble in (each.split("_", 1) for each in truth):
        thing = random.choice(THINGS) if random.random() < 0.01 else thing
        texts.append(random.choice(TROUBLES[trouble]).format(thing) + random.choice(ENDINGS))
    channels = random.choice(["app", "chat", "email"], rows)
    return pl.DataFrame({"id": range(rows), "message": texts, "channel": channels}), truth


def scored(rows, classes=PETS, seed=0):
    """Return a model's outputs, and the true classes."""
    random = np.random.default_rng(seed)
    truth = random.integers(len(classes), size=rows)
    logits = random.normal(size=(rows, len(classes))) * 1.5
    logits[np.arange(rows), truth] += 2.5 + np.log(len(classes))
    chances = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    own = {"id": range(rows), "text": [f"Somebody wrote message {row}" for row in range(rows)]}
    scores = {f"prob_{name}": chances[:, at] for at, name in enumerate(classes)}
    return pl.DataFrame(own | scores), [classes[code] for code in truth]


def write_decisions(rows=200, classes=PETS, alpha=0.02, **columns):
    """Write decisions.csv, and return its true classes. Each of `columns` is one value for all."""
    holdout, labels = scored(400, classes, seed=1)
    batch, truth = scored(rows, classes)
    batch = batch.with_columns(**{name: pl.lit(value) for name, value in columns.items()})
    demur.decide_file(
        holdout.with_columns(truth=pl.Series(labels)), batch, "decisions.csv", alpha=alpha
    )
    return truth


def write_campaign(rows=400, **options):
    """Write job.demur for a table of measurements, and return its true classes."""
    random = np.random.default_rng(0)
    truth = random.integers(3, size=rows)
    points = (3.8 * np.eye(3)[truth] + random.normal(size=(rows, 3))).round(3)
    pl.DataFrame(points, ["ears", "snout", "tail"]).with_row_index("id").write_csv("pool.csv")
    options = {"alpha": 0.05, "classes": PETS} | options
    demur.campaign_start_file("pool.csv", "job.demur", **options)
    return [(options["classes"] or PETS)[code] for code in truth]


def write_scored_campaign(rows, classes=PETS, **options):
    """Write job.demur for a model that is often wrong, and return its true classes."""
    pool, truth = scored(rows, classes)
    pool.write_csv("pool.csv")
    demur.campaign_start_file("pool.csv", "job.demur", **{"alpha": 0.05} | options)
    return truth


def write_media(folder):
    from matplotlib.image import imsave

    folder.mkdir()
    imsave(folder / "ramp.png", np.add.outer(np.arange(48), np.arange(64)))
    with wave.open(str(folder / "tone.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes((4000 * np.sin(np.arange(40_000) / 3)).astype("<i2").tobytes())


class InstantTrainer:
    """Plans each round on the spot, to spare the tests a process."""

    seconds, fault, is_busy = 0.0, "", False

    def __init__(self, opened):
        self.campaign = opened.campaign

    def plan(self, _):
        self.campaign.plan_round()

    def close(self):
        pass


def campaign_job(path="job.demur"):
    opened = demur.open_campaign(path)
    return CampaignJob(opened, InstantTrainer(opened))


@contextmanager
def served(job, media=None, **options):
    """Yield the server of a job, which runs in a thread."""
    with closing(job):
        server = Server(
            Desk(job, Display(job, media), new_links=options.pop("new_links", False)), **options
        )
        thread = threading.Thread(target=server.run)
        thread.start()
        try:
            yield server
        finally:
            server.stop()
            thread.join()


class Command:
    """`demur serve` in a process of its own, which can be killed and started again."""

    def __init__(self, *words):
        self.environment = os.environ | {"PYTHONPATH": str(Path(demur.__file__).parent.parent)}
        self.line = [sys.executable, "-m", "demur.cli", "serve", *words, "--no-browser"]
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            self.line, stdout=subprocess.PIPE, text=True, env=self.environment
        )
        printed = self.process.stdout.readline() + self.process.stdout.readline()
        self.reviewers_link, self.lead_link = re.findall(r"http://\S+", printed)

    def close(self):
        with self.process:
            self.process.kill()


# Without this, each client would load the system's certificates.
TRANSPORT = {"verify": False, "trust_env": False, "timeout": 60}


class Reviewer:
    """Does what the page does. `view` is the server's latest word."""

    def __init__(self, link, name="A"):
        self.name, self.client = name, httpx.Client(base_url=link, **TRANSPORT)

    def get(self, path):
        return self.client.get(f"api/{path}").raise_for_status().json()

    def post(self, path, **body):
        return (
            self.client.post(f"api/{path}", json={"name": self.name} | body)
            .raise_for_status()
            .json()
        )

    def next(self):
        self.view = self.post("next")
        return self.row

    @property
    def row(self):
        return next(iter(self.view["rows"]), None)

    def answer(self, label, row=None, **more):
        body = {
            "ticket": (row or self.row)["ticket"],
            "label": label,
            "receipt": secrets.token_hex(),
        }
        self.view = self.post("answer", **body | more)
        return self.row

    def work(self, truth, until=lambda: False):
        """Answer until the job is finished."""
        self.next()
        give_up = time.monotonic() + 120
        while not self.view["is_finished"] and not until():
            assert time.monotonic() < give_up
            self.answer(truth[number(self.row)]) if self.row else self.next()


def number(row):
    return int(next(each["value"] for each in row["fields"] if each["name"] == "id"))


def entries(path):
    """Return all that a store holds, by row."""
    with closing(AnswerStore(Path(path))) as store:
        return {row: store.entries(row) for row in store.answered()}


def launch_chromium(playwright):
    assert CHROMIUM, NO_CHROMIUM
    flags = ["--disable-gpu", "--disable-quic", "--autoplay-policy=no-user-gesture-required"]
    return playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
