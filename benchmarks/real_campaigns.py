"""The human labels that a campaign needs at 95% confidence, all counted, beside its peers."""

import numpy as np
from BARGAIN import BARGAIN_A, Oracle, Proxy
from buscarpy import calculate_h0

import demur
from benchmarks.real_data import arrays, over_seeds, pool_of
from benchmarks.tables import show

LEARNT = "letter", "dry_bean", "banking77_minilm", "banking77"
FIXED = "stance_gpt4o", "misinfo_gpt4o", "imagenet_resnet152"
TRAINING_SIZES = 1000, 2000, 4000, 6000
DELTA, RECALL = 0.05, 0.95
BUSCAR_ROWS = 20_000  # on a larger pool its tests take minutes


class Model(Proxy):
    def __init__(self, label, score):
        self.label, self.score = label, score

    def get_preds_and_scores(self, rows, _):
        return self.label[rows], self.score[rows]


class Reviewer(Oracle):
    def __init__(self, y):
        self.y, self.asked = y, np.zeros(len(y), bool)

    def get_pred(self, rows, _=None):
        self.asked[rows] = True
        return self.y[rows]

    def is_answer_correct(self, _, rows, said):
        return self.get_pred(rows) == said


def bargain(label, score, y, errors, seed):
    """Return the labels that it asks for, to leave at most so many errors."""
    model, reviewer = Model(label, score), Reviewer(y)
    method = BARGAIN_A(model, reviewer, 1 - errors / len(y), DELTA, verbose=False, seed=seed)
    method.process(np.arange(len(y)))
    return reviewer.asked.sum()


def by_bargain(name, alpha, seed):
    """With no model, it gets demur's learner, trained on each number of random rows in turn."""
    pool, y = pool_of(name)
    errors, asked = int(alpha * len(y)), []
    if "predicted" in pool:
        return [bargain(pool["predicted"], pool["scores"], y, errors, seed)]
    own = demur.Campaign(alpha=alpha, classes=np.unique(y), **pool)
    for size in TRAINING_SIZES:
        random = np.random.default_rng(seed)
        known = random.permutation(len(y)) < size
        rest = np.flatnonzero(~known)
        found = own._learner.assess(own.ledger, np.where(known, y, -1), rest, random)
        asked.append(size + bargain(found.label, 1 - found.risk, y[rest], errors, seed))
    return asked


def by_campaign(name, alpha, seed):
    pool, y = pool_of(name)
    labelled = demur.Campaign(**pool, alpha=alpha, seed=seed).run(y.take)
    return labelled.summary.asked, (labelled.label != y).mean() > alpha


def by_careless_reviewers(second_opinions, alpha, seed):
    """Each answer is drawn from real people's votes, and the result is judged by the truth."""
    saved, random = arrays("pools/cifar10h"), np.random.default_rng(seed)
    votes = saved["votes"].cumsum(axis=1)

    def ask(rows):
        return (votes[rows] <= random.integers(votes[rows, -1])[:, None]).sum(axis=1)

    options = {"scores": saved["proba"], "second_opinions": second_opinions, "seed": seed}
    labelled = demur.Campaign(alpha=alpha, **options).run(ask)
    return labelled.summary.answers, (labelled.label != saved["y"]).mean() > alpha


def by_recall_campaign(name, seed):
    pool, y = pool_of(name)
    labelled = demur.Campaign(**pool, recall=RECALL, positive=1, seed=seed).run(y.take)
    return labelled.summary.asked, y[labelled.asked].sum() < RECALL * y.sum()


def by_buscar(name):
    """Return the rows that are read, likeliest first, until its test stops."""
    pool, y = pool_of(name)
    ordered, step = y[np.argsort(-pool["scores"], kind="stable")], len(y) // 100
    stops = range(step, len(y), step)
    return next((at for at in stops if calculate_h0(ordered[:at], len(y), RECALL) < DELTA), len(y))


def outcome(runs):
    asked, missed = runs.T
    spread = f"{asked.min():,.0f}–{asked.max():,.0f}"
    return f"{asked.mean():,.0f}", spread, f"{missed.sum():.0f} of {len(runs)}"


def to_an_error():
    yield "pool", "rows", "alpha", "labels", "range", "missed", "BARGAIN"
    for names, alpha, seeds, peer_seeds in (LEARNT, 0.02, 8, 2), (FIXED, 0.05, 10, 10):
        for name in names:
            ours = outcome(over_seeds(seeds, by_campaign, name, alpha))
            theirs = over_seeds(peer_seeds, by_bargain, name, alpha).mean(axis=0).min()
            yield name, f"{len(pool_of(name)[1]):,}", f"{alpha:.0%}", *ours, f"{theirs:,.0f}"
    rows = f"{len(arrays('pools/cifar10h')['y']):,}"
    for title, second_opinions in ("cifar10h", False), ("with second opinions", True):
        runs = over_seeds(6, by_careless_reviewers, second_opinions, 0.03)
        yield title, rows, "3%", *outcome(runs), ""


def to_a_recall():
    yield "pool", "rows", "labels", "range", "missed", "buscarpy"
    for name in ("supg_onto", "supg_imagenet"):
        ours = outcome(over_seeds(6, by_recall_campaign, name))
        rows = len(pool_of(name)[1])
        yield name, f"{rows:,}", *ours, f"{by_buscar(name):,}" if rows <= BUSCAR_ROWS else ""


if __name__ == "__main__":
    show(to_an_error, to_a_recall)
