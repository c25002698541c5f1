"""The rows that are accepted or flagged, and their error, on real models' outputs."""

import numpy as np

import demur
from benchmarks.peers import mapie_flags, mapie_rule
from benchmarks.real_data import LEVELS, arrays, outputs, over_seeds, pool_of, split
from benchmarks.tables import show
from demur.metrics import false_decision_proportion


def percents(shares, digits=0):
    return [f"{share:.{digits}%}" for share in shares]


def decided(name, seed):
    held, y, batch, truth = outputs(name, seed)
    alpha, selector = LEVELS[name], demur.Selector(held, y)
    plain, by_rule = selector.decide(batch, alpha), selector.rule(alpha).decide(batch)
    by_class = demur.Selector(held, y, by="class").decide(batch, alpha)
    # MAPIE refuses the rows of imdb that add up to just over 1.
    held, batch = (own / own.sum(axis=1, keepdims=True, dtype=float) for own in (held, batch))
    by_mapie = mapie_rule(held, y, alpha)(batch)[0]
    accepted = plain.accepted, by_class.accepted, by_rule.accepted, by_mapie
    return false_decision_proportion(truth, plain), *np.mean(accepted, axis=1)


def refined(name, seed):
    held, y, batch, truth = outputs(name, seed)
    decisions = demur.Selector(held, y, refine=True).decide(batch, LEVELS[name])
    return decisions.accepted.mean(), false_decision_proportion(truth, decisions)


def accepted():
    yield "model", "alpha", "accepted (error)", "refined", "by class", "rule", "MAPIE's rule"
    for name, alpha in LEVELS.items():
        error, plain, *others = over_seeds(100, decided, name).mean(axis=0)
        pairs = (plain, error), over_seeds(10, refined, name).mean(axis=0)
        yield (
            name,
            f"{alpha:.0%}",
            *("{:.0%} ({:.1%})".format(*p) for p in pairs),
            *percents(others),
        )


def shifted(name, shares, by, seed):
    """Thin the batch to these class shares. Return its worst error, and whether it is refused."""
    (held, y, batch, truth), random = outputs(name, seed), np.random.default_rng([seed, 1])
    weights = (np.array(shares) / np.bincount(truth))[truth]
    kept, selector = (
        random.random(len(truth)) < weights / weights.max(),
        demur.Selector(held, y, by=by),
    )
    found = selector.decide(batch[kept], LEVELS[name], allow_shift=True)
    errors = false_decision_proportion(truth[kept], found, by=by)
    error = max(errors.values()) if by else errors
    try:
        selector.decide(batch[kept], LEVELS[name])
    except demur.ShiftError:
        return error, True
    return error, False


def shifts():
    yield "imdb's positives", "error if let through", "refused"
    for title, shares, by in [
        ("fall to 25%, by class", (3, 1), "class"),
        ("fall to 40%, by class", (3, 2), "class"),
        ("rise to 70%, overall", (3, 7), None),
    ]:
        error, refused = over_seeds(100, shifted, "imdb", shares, by).mean(axis=0)
        yield title, f"{error:.1%}", f"{refused:.0%}"


def cascaded(budget, seed, alpha=0.1, labels=5000):
    saved = arrays("pools/imagenet_2models")
    held, new = split(len(y := saved["y"]), seed, labels)
    cheap, costly = (
        lambda rows, own=own: (saved[f"{own}_predicted"][rows], saved[f"{own}_confidence"][rows])
        for own in saved["models"]
    )
    classes = range(y.max() + 1)

    def alone(model):
        (said, sure), (new_said, new_sure) = model(held), model(new)
        selector = demur.Selector(sure, y[held], predicted=said, classes=classes)
        return selector.decide(new_sure, alpha, predicted=new_said).accepted.mean()

    options = {"alpha": alpha, "budget": budget, "classes": classes}
    made = demur.Cascade(cheap(held), costly(held), y[held], **options)
    done = made.decide(cheap(new), costly(new[made.to_send(cheap(new))]))
    error = false_decision_proportion(y[new], done)
    return done.sent.mean(), done.accepted.mean(), error, alone(cheap), alone(costly)


def cascades():
    yield "budget", "sent on", "accepted", "error", "small alone", "large alone"
    for budget in 0.25, 0.5:
        yield f"{budget:.0%}", *percents(over_seeds(30, cascaded, budget).mean(axis=0), 1)


def flagged(name, target, seed, level=0.9):
    """Return the recall at a target precision, or the precision at a target recall."""
    pool, y = pool_of(name)
    (score, y), (new, truth) = ((pool["scores"][own], y[own] > 0) for own in split(len(y), seed))
    flagger, wanted = demur.Flagger(score, y), {target: level}
    flags = [
        flagger.flag(new, allow_shift=True, **wanted).flagged,
        flagger.rule(**wanted).flag(new).flagged,
        mapie_flags(score, y, target, level, "fixed_sequence")(new),
    ]
    return [
        (own & truth).sum() / max(1, (truth if target == "precision" else own).sum())
        for own in flags
    ]


def flagging():
    yield "scores", "target", "`flag`", "rule", "MAPIE's rule"
    for name in "supg_onto", "supg_imagenet":
        for target in "precision", "recall":
            yield name, target, *percents(over_seeds(40, flagged, name, target).mean(axis=0))


if __name__ == "__main__":
    show(accepted, shifts, cascades, flagging)
