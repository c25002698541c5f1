"""A campaign on the page, with each round planned shortly before the last one runs out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from demur.answers import EMPTY
from demur.answers.votes import Answer, Label, Votes
from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.text import Summarised, counted, percent, share
from demur.campaigns.exporting import export
from demur.campaigns.opening import OpenCampaign
from demur.campaigns.state import opened_ledger
from demur.labelling.corrections import judged_answers, spelled
from demur.labelling.ledger import Progress
from demur.labelling.records import NO_LABEL
from demur.labelling.summary import CampaignSummary
from demur.review.sheet import label_texts
from demur.web.job import REPORT, Deliverable, ServedJob, Status, table_downloads
from demur.web.offering import Offers
from demur.web.trainer import Trainer

#: The most of a round that may be unanswered when the next is planned, which learns without it.
MOST_AHEAD = 0.25
#: Each round takes longer to plan than the last, and the first trains nothing.
SPARE_SECONDS = 5.0
TRAINING = "The next round is being planned."
_STEPS = {"learning": "Learn", "audit": "Audit", "review": "Review", "done": "Certified"}
_DOING = {
    "learning": "The model is learning from the rows that it is least sure of.",
    "audit": "The model's labels are frozen, and reviewers are answering a random audit of them.",
    "review": "The audit is in, and reviewers are answering the model's likeliest errors.",
}


class CampaignJob(ServedJob):
    def __init__(self, opened: OpenCampaign, trainer: Trainer) -> None:
        self._opened, self._trainer = opened, trainer
        self._ledger = ledger = opened.ledger
        self._spelled, self._texts = ledger.classes, label_texts(ledger.classes)
        self.open_values = ledger.target.open_ended
        listed = [] if self.open_values else self._texts[: len(ledger.setup.classes)]
        super().__init__(opened.path.name, ledger.store, opened.folder, listed)
        self.text_column, self.second_opinions = opened.text, ledger.target.second_opinions
        self._first_round = np.zeros(ledger.rows, np.int32)
        self._said = np.full(ledger.rows, NO_LABEL, np.int32)
        self._rounds, self._entries_at_last_round = 0, -1
        self._offers: dict[int, Offers] = {}
        self._progress: Progress | None = None
        self._summary: tuple[Progress, CampaignSummary] | None = None
        self.read_on()

    def cells(self, rows: Sequence[int]) -> pl.DataFrame:
        return self._opened.rows(rows)

    def first_rows(self, count: int) -> Sequence[int]:
        return range(min(count, self._ledger.rows))

    def read_on(self) -> None:
        ledger = self._ledger
        self.tally.read_on()  # first, so that the ledger knows the class of each of its answers
        progress = ledger.progress()
        if ledger.classes is not self._spelled:
            self._spelled, self._texts = ledger.classes, label_texts(ledger.classes)
        for each in ledger.rounds[self._rounds :]:
            self._rounds, self._entries_at_last_round = self._rounds + 1, self.tally.entries
            new = self._first_round[each.rows] == 0
            self._first_round[each.rows[new]] = self._rounds
            self._said[each.rows[new]] = each.suggested[new]
            if each.likely is not None and len(each.rows):
                self._offers[self._rounds] = Offers(each, ledger.setup.listed)
        if progress is not self._progress:
            # Earlier rounds go first, or a row that was abandoned could be left to the very end.
            # A sheet begins at the other end.
            rows = ledger.shuffled(progress.waiting)[::-1]
            self.waiting = rows[np.argsort(self._first_round[rows], kind="stable")]
            self._progress, self.is_done = progress, progress.phase == "done"

    def keep_ahead(self, in_hand: int, pace: float) -> None:
        ledger = self._ledger
        if not (self._progress and self._progress.needs_round):
            return
        # Rows that wait only for another opinion may wait long, and hold up no round.
        fresh = int((~ledger.is_answered[self.waiting]).sum())
        last = len(ledger.rounds[-1].rows) if ledger.rounds else 0
        lasting = in_hand + pace * (2 * self._trainer.seconds + SPARE_SECONDS)
        is_in_vain = (
            not last and len(self.waiting) and self._entries_at_last_round == self.tally.entries
        )
        if fresh <= min(lasting, MOST_AHEAD * last) and not is_in_vain:
            self._trainer.plan(len(ledger.rounds))

    def record(self, answer: Answer, *, blind: bool, receipt: str) -> None:
        if self.open_values:
            said = self._opened.said([answer.row])
            answer = judged_answers([answer], said, self._ledger.target.within)[0]
        elif answer.label in self._texts:  # the class True is spelled "true"
            value = self._spelled.values[self._texts.index(str(answer.label))]
            answer = answer._replace(label=value)  # type: ignore[arg-type]
        self._ledger.record([answer], typed=True, blind=blind, receipt=receipt)

    def text(self, stored: Label | None) -> str:
        if stored is None:
            return ""
        return spelled(stored) if self.open_values else self._texts[int(stored)]

    def counted(self, row: int, votes: Votes) -> Votes:
        return self._ledger.counted(votes)

    def model_value(self, row: int) -> str:
        return self._opened.said([row])[0] or EMPTY

    def likely(self, row: int) -> list[str]:
        # Only an audited row is in two rounds, so its offer must not change with the second.
        offers = self._offers.get(int(self._first_round[row]))
        return [self._texts[code] for code in offers.of(row)] if offers else []

    def model_label(self, row: int) -> Label | None:
        return int(self._said[row]) if self._said[row] >= 0 else None

    def status(self) -> Status:
        assert self._progress
        if self._summary is None or self._summary[0] is not self._progress:
            self._summary = self._progress, CampaignSummary.of(self._ledger)
        own = self._summary[1]
        needed, rounds = own.still_needed, counted(len(own.rounds), "round")
        facts = [(f"{own.asked:,}", f"labelled by people, in {rounds}")]
        if own.certified:
            facts.append((f"{own.saved:,}", f"labelled by the model, {share(own.saved, own.rows)}"))
            headline, detail = "The certificate holds", own.guarantee.sentence
        else:
            facts.append((f"{own.waiting:,}", "waiting for an answer now"))
            headline, detail = (
                "Labelling has begun" if own.asked else "Ready to begin",
                _DOING[own.phase],
            )
            if needed is None:
                detail += " The labels still needed can be estimated from the second round on."
            else:
                headline = f"About {counted(needed, 'label')} to go"
                detail += " That is a rough estimate." if own.phase == "learning" else ""
        detail += f" {TRAINING}" if self._trainer.is_busy else ""
        facts += [(f"{own.rows:,}", "rows in the pool"), self._target()]
        warnings = self.unsettled()
        if self._trainer.fault and self._progress.needs_round:
            warnings.append(f"The next round could not be planned. {self._trainer.fault}")
        return Status(
            own.certified,
            headline,
            detail,
            1.0 if own.certified else own.asked / (own.asked + (needed or own.rows)),
            facts,
            [
                *table_downloads("labels" if own.certified else "uncertified-labels"),
                (REPORT, "Report"),
            ],
            "The certificate appears here once it holds. Until then, a download is uncertified: "
            "nothing is promised of the model's labels in it.",
            warnings,
            list(_STEPS.values()),
            _STEPS[own.phase],
        )

    def _target(self) -> tuple[str, str]:
        target = self._ledger.target
        sure = f"with {percent(target.confidence)} confidence"
        if target.recall:
            return percent(target.recall), f"of {target.positive} to find, {sure}"
        levels = {*filter(None, [target.alpha]), *(level for _, level in target.group_alphas)}
        span = " to ".join(map(percent, sorted({min(levels), max(levels)})))
        return span, f"may be wrong, {sure}"

    def export(
        self, output: FilePath, report: FilePath | None = None, rest: FilePath | None = None
    ) -> Summarised:
        if rest is not None:
            raise InputError.about("rest", "is for a sample, and this is a campaign.")
        return export(replace(self._opened), output, report)  # a copy has a store of its own

    def outcome(self) -> Deliverable:
        with opened_ledger(self.store.path) as ledger:
            summary = CampaignSummary.of(ledger)
        return Deliverable(
            [one for one in summary.paragraphs() if one != summary.guarantee.sentence]
        )

    def close(self) -> None:
        self._trainer.close()
        super().close()
