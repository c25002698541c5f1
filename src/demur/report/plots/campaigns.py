"""Figures of a campaign."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from demur.base.text import share
from demur.labelling.summary import CampaignSummary
from demur.report.plots import style
from demur.report.plots.style import BLUE, GREY, INK, MOST_BARS, PERCENT, RED

_COUNT = StrMethodFormatter("{x:,.0f}")
_COLOURS = {"learning": BLUE, "audit": INK, "review": RED}


def errors_left(summary: CampaignSummary, *, ax: Axes | None = None) -> Axes:
    """Plot the model's own estimate of its errors, as the labels came in."""
    is_recall = summary.found is not None
    what = "positives not yet found" if is_recall else "wrong labels left"
    ax = style.prepared(ax, "rows labelled by people", f"{what} (estimated)")
    points = [(one.labelled, one.errors_left) for one in summary.rounds if one.errors_left]
    if len(points) < 2:
        return style.say(ax, "There are too few rounds for a curve.")
    ax.plot(*zip(*points, strict=True), "o-", color=BLUE, markersize=4, label="estimate")
    if allowed := sum(one.budget for one in summary.strata):
        ax.axhline(allowed, color=RED, linestyle="--", linewidth=1, label=f"allowed: {allowed:,}")
    ax.set_xlim(0, 1.03 * max(1, summary.asked + summary.known))
    ax.set_ylim(0, 1.08 * max(1, allowed, *(errors for _, errors in points)))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
        axis.set_major_formatter(_COUNT)
    ax.grid(axis="y", color=GREY, linewidth=0.5)
    style.legend(ax)
    return ax


def rounds(summary: CampaignSummary, *, ax: Axes | None = None) -> Axes:
    """Plot the rows of each round, and those of them that the model had wrong."""
    ax = style.prepared(ax, "round", "rows answered")
    if not any(one.rows for one in summary.rounds):
        return style.say(ax, "There is no answer yet.")
    for phase, colour in _COLOURS.items():
        if own := {at: one for at, one in enumerate(summary.rounds, 1) if one.phase == phase}:
            ax.bar(list(own), [one.rows for one in own.values()], color=colour, alpha=0.25)
            ax.bar(list(own), [one.wrong or 0 for one in own.values()], color=colour, label=phase)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    ax.yaxis.set_major_formatter(_COUNT)
    ax.set_xlim(0.4, max(len(summary.rounds), 4) + 0.6)
    style.legend(ax)
    return ax


def shares(summary: CampaignSummary, *, ax: Axes | None = None) -> Axes:
    """Plot the commonest classes' shares of the pool, each with its interval."""
    ax = style.prepared(ax, "share of the pool")
    shown = sorted(summary.shares, key=lambda one: -one.share)[:MOST_BARS]
    places = range(len(shown))
    ax.barh(places, [one.share for one in shown], height=0.3, color=BLUE, alpha=0.45)
    ax.hlines(places, [one.low for one in shown], [one.high for one in shown], color=INK)
    figures = [f"{share(one.low, 1)} to {share(one.high, 1)}" for one in shown]
    style.name_bars(ax, [style.short(one.label) for one in shown], figures)
    ax.set_xlim(0)
    ax.xaxis.set_major_formatter(PERCENT)
    return ax
