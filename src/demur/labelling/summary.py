"""Where a campaign stands, and at its end the certificate."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, fields

import numpy as np

from demur.answers import CANNOT_TELL
from demur.base.text import Paragraphs, Summarised, Table, counted, percent, share, share_above
from demur.inputs.strata import group_title, segment_title
from demur.labelling.corrections import CORRECTED, UNCLEAR
from demur.labelling.doubts import doubts
from demur.labelling.ledger import Ledger, Phase, Progress
from demur.labelling.records import Freeze
from demur.labelling.shares import ClassShare, class_shares
from demur.labelling.targets import groups_of, guarantee_of
from demur.protocol.guarantee import Guarantee

_DOING = {
    "learning": "It is learning from the rows that the model is least sure of.",
    "audit": "The model's labels are frozen, and a random audit of them is out.",
    "review": "The audit is in, and the likeliest errors are being reviewed.",
}


@dataclass(frozen=True)
class RoundSummary:
    """One round of a campaign.

    Attributes:
        phase: "learning", "audit" or "review".
        labelled: The rows that had a label when it was planned.
        errors_left: An estimate of the model's errors among the others, if there was a model.
        rows: Those of its rows that have an answer.
        wrong: How many of these the model had wrong, if there was a model.
    """

    phase: str
    labelled: int
    errors_left: float | None
    rows: int
    wrong: int | None


@dataclass(frozen=True)
class StratumSummary:
    """The certificate of one group of classes in one segment.

    Attributes:
        group: The group. A row counts in that of the label which it had before the audit.
        segment: The segment, or None.
        alpha: The share of `rows` that may be wrong, or None with a target of recall.
        rows: How many rows it has.
        asked: Those that were answered.
        audited: Those that were drawn for the audit.
        audit_errors: The errors that the audit found.
        budget: At most so many of its labels are wrong, or so many positives were missed.
        bound: That as a share of the rows that were delivered in the group, which may have shrunk
            since the audit; or as a share of the positives.
    """

    group: Hashable
    segment: Hashable
    alpha: float | None
    rows: int
    asked: int
    audited: int
    audit_errors: int
    budget: int
    bound: float


@dataclass(frozen=True, repr=False)
class CampaignSummary(Summarised):
    """The labels spent, the phase, and once `certified`, the certificate and the classes' shares.

    Attributes:
        rows: The size of the pool.
        phase: "learning", "audit", "review" or "done".
        certified: Whether the campaign is done, so that the certificate holds.
        asked: The rows that were answered.
        answers: The answers that stand, with second opinions.
        known: The other rows that had a label at the start.
        cannot_tell: The rows whose answer was "cannot tell".
        waiting: The rows that need an answer now.
        disputed: Those of them that have an answer, and need another reviewer's.
        still_needed: An estimate of the labels to come, or None until there is a model.
        found: With a target of recall, the positives found.
        guarantee: What is promised. It holds only once `certified`.
        rounds: The learning curve: a `RoundSummary` for each round.
        strata: Once certified, a `StratumSummary` for each group in each segment.
        shares: Once certified, a `ClassShare` for each class: its true share, with an interval.
        corrected: If the labels are a model's open-ended values, those that people found wrong.
            The classes of `shares` are then "right" and "wrong". Otherwise None.
        within: How far such a value may be from the answer, and be right.
        doubts: Any signs that the answers name the classes otherwise than the setup did.
    """

    rows: int
    phase: Phase
    certified: bool
    asked: int
    answers: int
    known: int
    cannot_tell: int
    waiting: int
    still_needed: int | None
    found: int | None
    guarantee: Guarantee
    rounds: Sequence[RoundSummary]
    strata: Sequence[StratumSummary] = ()
    shares: Sequence[ClassShare] = ()
    disputed: int = 0
    doubts: Sequence[str] = ()
    corrected: int | None = None
    within: str | None = None

    @classmethod
    def of(cls, ledger: Ledger) -> CampaignSummary:
        progress, label = ledger.progress(), ledger.label
        freeze = ledger.freeze if progress.phase == "done" else None
        unclear = ledger.classes.code(CANNOT_TELL)
        cannot_tell = int((label == unclear).sum()) if unclear >= 0 else 0
        return cls(
            rows=ledger.rows,
            phase=progress.phase,
            certified=freeze is not None,
            asked=int(ledger.is_answered.sum()),
            answers=ledger.answers,
            known=int(((ledger.setup.known >= 0) & ~ledger.is_answered).sum()),
            cannot_tell=cannot_tell + [*ledger.values.values()].count(UNCLEAR),
            waiting=len(progress.waiting),
            still_needed=_still_needed(ledger, progress),
            found=int((label == ledger.positive).sum()) if ledger.target.recall else None,
            guarantee=guarantee_of(ledger.target, ledger.classes, ledger.setup.is_segmented),
            rounds=_rounds(ledger),
            strata=_strata(ledger, freeze) if freeze else (),
            shares=class_shares(ledger, freeze) if freeze else (),
            disputed=int(ledger.is_answered[progress.waiting].sum()),
            doubts=list(doubts(ledger)),
            corrected=int((label == CORRECTED).sum()) if ledger.target.open_ended else None,
            within=ledger.target.within,
        )

    @property
    def kind(self) -> list[str]:
        """Say so, if the labels are open-ended values."""
        if self.corrected is None:
            return []
        text = "The labels are open-ended values, not classes: "
        text += "the model's stands unless a reviewer gives another."
        if self.within is not None:
            text += f" A number within {self.within} of the answer does not count as differing."
        return [text]

    @property
    def saved(self) -> int:
        """The rows that nobody has labelled."""
        return self.rows - self.asked - self.known

    def to_dict(self) -> dict[str, object]:
        plain = {each.name: getattr(self, each.name) for each in fields(self)}
        lists = {key: [*map(asdict, plain[key])] for key in ("rounds", "strata", "shares")}
        return plain | lists | {"saved": self.saved, "guarantee": self.guarantee.sentence}

    def paragraphs(self) -> Paragraphs:
        spent = f"People labelled {self.asked:,} of {counted(self.rows, 'row')} "
        spent += f"({share(self.asked, self.rows)})"
        if self.answers > self.asked:
            spent += f", with {counted(self.answers, 'answer')},"
        spent += f" in {counted(len(self.rounds), 'round')}."
        if self.known:
            spent += f" {self.known:,} more had labels already."
        if self.found is not None:
            spent += f" They found {self.found:,} of the class {self.guarantee.positive!r}."
        if self.corrected:
            spent += f" {self.corrected:,} of the model's values proved wrong."
        if self.cannot_tell:
            spent += f" For {self.cannot_tell:,} they could not tell."
        if not self.certified:
            return [f"Uncertified so far. {spent}", self._outlook(), *self.kind, *self.doubts]
        saved = f"The model labelled the other {self.saved:,}."
        promise = self.guarantee.sentence
        if self.known:
            promise += " The labels that existed already were not checked, and count as answers."
        return [f"Certified. {spent} {saved}", promise, *self.kind, *self.doubts, *self.tables()]

    def _outlook(self) -> str:
        text = _DOING[self.phase]
        if self.waiting:
            text += f" {counted(self.waiting, 'row needs', 'rows need')} an answer now."
        if self.disputed:
            text += f" Of those, {self.disputed:,} must go to a reviewer who has not answered them."
        if self.still_needed is None:
            return f"{text} The labels still needed can be estimated from the second round on."
        rough = " That is a rough estimate." if self.phase == "learning" else ""
        return f"{text} In all, about {self.still_needed:,} more labels are needed.{rough}"

    def tables(self) -> Paragraphs:
        """Return the strata, if there are several, and the classes, the commonest first."""
        parts: Paragraphs = []
        strata = self.guarantee.strata
        if len(self.strata) > 1:
            shown = {"group": strata.is_grouped, "segment": strata.is_segmented}
            names = [name for name, is_shown in shown.items() if is_shown]
            rows = [_stratum_row(each, names) for each in self.strata]
            last = "missed at most" if self.found is not None else "wrong at most"
            header = [*names, "alpha", "rows", "asked", last, "of those delivered"]
            parts.append(Table(header, rows, text_columns=len(names)))
        commonest = sorted(self.shares, key=lambda each: -each.rows)
        sure = percent(self.guarantee.confidence or 0)
        classes: list[list[str | int]] = [
            [
                str(each.label),
                each.rows,
                share(each.share, 1),
                f"{share(each.low, 1)} to {share(each.high, 1)}",
            ]
            for each in commonest
        ]
        title = "class" if self.corrected is None else "the model's value"
        return [*parts, Table([title, "rows", "true share", f"{sure} interval"], classes)]


def _stratum_row(own: StratumSummary, names: Sequence[str]) -> list[str | int | None]:
    titles = {"group": group_title(own.group), "segment": segment_title(own.segment)}
    alpha = None if own.alpha is None else percent(own.alpha)
    return [*map(titles.get, names), alpha, own.rows, own.asked, own.budget, share_above(own.bound)]


def _still_needed(ledger: Ledger, progress: Progress) -> int | None:
    waiting = len(progress.waiting)
    if progress.standings and not progress.needs_round:
        return waiting
    if not ledger.rounds or (last := ledger.rounds[-1]).still_needed is None:
        return None
    since = ledger.labelled - last.labelled
    return max(waiting, int(float(f"{last.still_needed - since:.2g}")), 1)


def _rounds(ledger: Ledger) -> list[RoundSummary]:
    rounds, counted_before = [], np.zeros(ledger.rows, bool)
    for each in ledger.rounds:
        own = (ledger.label[each.rows] >= 0) & ~counted_before[each.rows]
        counted_before[each.rows] = True
        wrong = int(ledger.is_error(ledger.label[each.rows], each.suggested)[own].sum())
        errors = wrong if (each.suggested >= 0).all() else None
        if own.any() or (each is ledger.rounds[-1] and len(ledger.progress().waiting)):
            rounds.append(
                RoundSummary(each.phase, each.labelled, each.errors_left, int(own.sum()), errors)
            )
    return rounds


def _strata(ledger: Ledger, freeze: Freeze) -> list[StratumSummary]:
    groups, _ = groups_of(ledger.target, ledger.classes)
    group = groups.of_class[np.where(ledger.label >= 0, ledger.label, freeze.label)]
    segments = {name: at for at, name in enumerate({each.segment: None for each in freeze.strata})}
    segment = np.array([segments[each.segment] for each in freeze.strata])[freeze.stratum]
    counts = ledger.label == ledger.positive if ledger.target.recall else slice(None)
    sizes = np.zeros((len(groups), len(segments)), int)
    np.add.at(sizes, (group[counts], segment[counts]), 1)
    asked = np.bincount(freeze.stratum[ledger.is_answered], minlength=len(freeze.strata)).tolist()
    summaries = []
    for each, standing, own in zip(freeze.strata, ledger.progress().standings, asked, strict=True):
        size = int(sizes[groups.names.code(each.group), segments[each.segment]])
        size += standing.budget if ledger.target.recall else 0
        summaries.append(
            StratumSummary(
                group=each.group,
                segment=each.segment,
                alpha=None if each.alpha is None else float(each.alpha),
                rows=each.rows,
                asked=own,
                audited=each.audited,
                audit_errors=standing.wrong,
                budget=standing.budget,
                bound=min(1, standing.budget / max(1, size)),
            )
        )
    return summaries
