"""What a merge came to: who labelled what, how wrong that can be, and whether the promise held."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field

from demur.base.text import Paragraphs, Summarised, counted, percent, share, share_above, some
from demur.base.wording import command, message, option
from demur.io import paths
from demur.review.audit import Audit, FlagAudit, NewClasses
from demur.review.unsettled import Disagreement
from demur.selection.batch_bound import CONFIDENCE

_ONE_PROTOCOL = (
    "With second opinions, an answer against the model counts only once another reviewer has "
    "answered too. The promise is then about the answers of that protocol, which lean towards the "
    "model. "
)


@dataclass(frozen=True, repr=False)
class Merged(Summarised):
    """What `merge_file` came to. Print it for a summary.

    Attributes:
        rows: Those of `output`.
        by_model, by_person, from_holdout, unlabelled: How many of them got their label from each.
        accepted: The rows that the run accepted. People `corrected` the label of some.
        alpha: The run's highest level, or None for a sample.
        audit: The audits pooled: `wrong` of `answered` rows, and from `low` to `high` an interval
            for the error among all accepted rows. `audits` has each by itself.
        flag_audits: For a run of `flag`, the `audit` of its flagged and of its cleared rows.
        most_wrong: A bound on the wrong labels in `output`: the audit's, or else the run's own.
        disagreement: The reviewers' `agreement`, and the `ties` and `doubted` rows that are left.
        new_classes: The answers that are none of the model's classes.
        documents: The run's, where they are the unit. `accepted`, `corrected`, `most_wrong` and the
            audits then count documents.
        valueless: Of open values, the rows that people did not find right, and gave no other for.
        is_holdout: Whether `output` can be the hold-out of a later batch.
        rest: The file of the rows outside a sample.
        warnings: What was not merged.
        unanswered: The files that came back with no answer.
    """

    output: str
    rows: int
    by_model: int
    by_person: int
    unlabelled: int
    audits: Sequence[Audit] = ()
    alpha: float | None = None
    rest: str | None = None
    warnings: Sequence[str] = ()
    from_holdout: int = 0
    accepted: int = 0
    corrected: int = 0
    audit: Audit | None = None
    most_wrong: int | None = None
    new_classes: NewClasses | None = None
    second_opinions: bool = False
    disagreement: Disagreement = field(default_factory=Disagreement)
    documents: int | None = None
    valueless: int | None = None
    is_holdout: bool = False
    flag_audits: Sequence[FlagAudit] = ()
    unanswered: Sequence[str] = ()

    @property
    def labelled(self) -> int:
        return self.rows - self.unlabelled

    @property
    def error_bound(self) -> float | None:
        """`most_wrong` as a share of all the labels, or of all the documents."""
        whole = max(self.documents or self.labelled, 1)
        return None if self.most_wrong is None else self.most_wrong / whole

    @property
    def bound_confidence(self) -> float:
        return self.audit.confidence if self.audit else CONFIDENCE

    @property
    def promise_broken(self) -> bool:
        """Whether the answers show too many errors, or a batch that is unlike the hold-out."""
        is_shift = self.new_classes is not None and self.new_classes.is_shift
        return self._too_wrong is not None or is_shift

    @property
    def is_audit_blank(self) -> bool:
        """Whether no audited row has an answer, so that the bound is all of them."""
        return self.audit is not None and not self.audit.answered

    @property
    def _too_wrong(self) -> tuple[str, float] | None:
        """The kind of rows whose error is above the aim, and that aim."""
        for own in self.flag_audits:
            if own.alpha is not None and own.is_too_wrong:
                return own.kind, own.alpha
        if self.audit is None or self.alpha is None:
            return None
        least = max(self.audit.low, self.corrected / self.accepted)
        return ("accepted", self.alpha) if least > self.alpha else None

    def to_dict(self) -> dict[str, object]:
        judged = {"error_bound": self.error_bound, "promise_broken": self.promise_broken}
        return asdict(self) | judged | {"bound_confidence": self.bound_confidence}

    def paragraphs(self) -> Paragraphs:
        details: Paragraphs = [*self.disagreement.unsettled(), *self.details()]
        if self.alpha is None:
            return [*self.unsaved(), *self._of_sample(), *details]
        answer = (
            f"Of {counted(self.rows, 'row')}, the model labelled {self.by_model:,} "
            f"({share(self.by_model, self.rows)}) and people {self.by_person:,}."
        )
        if self.from_holdout:
            answer += f" The hold-out gave {self.from_holdout:,}."
        if self.unlabelled:
            answer += f" {counted(self.unlabelled, 'row has', 'rows have')} no label yet."
        found = filter(None, [*self.alarms(), *self.audited(), self.bound()])
        if self.is_holdout:
            details.append(f"{self.output} can serve as the hold-out of a later batch.")
        return [*self.unsaved(), answer, *found, *details, paths.wrote(self.output)]

    def unsaved(self) -> list[str]:
        return [f"{name} has no answers. Was it saved?" for name in self.unanswered]

    def _of_sample(self) -> Paragraphs:
        wrote = f"{paths.wrote(self.output)}: a hold-out of {counted(self.rows, 'labelled row')}."
        if self.rest:
            return [wrote, f"{paths.wrote(self.rest)}: the batch without those rows, to decide."]
        hint = "Take those rows out of the batch before you decide it: {} does."
        return [wrote, message(hint, option("rest", "FILE"))]

    def audited(self) -> list[str]:
        """Word the audit, or else each of `flag_audits`."""
        if self.audit is None:
            return []
        *others, text = [own.sentences() for own in self.flag_audits] or [self.audit.sentences()]
        seeds = {audit.seed for audit in self.audits}
        if len(seeds) > 1:
            text += f" It pools {len(seeds):,} audits, and holds if none was added for the outcome"
            text += " of another."
        if len(seeds) < len(self.audits):
            alike = " Of audits with one seed only the largest counts, as their draws are related: "
            text += message(alike + "give each its own {}.", option("seed"))
        return [*others, text]

    def bound(self) -> str | None:
        """Word how many of all the labels can be wrong."""
        if self.alpha is None or not self.labelled or self.is_audit_blank:
            return None
        labels = f"the {counted(self.labelled, 'label')}"
        labels += "" if paths.is_standard(self.output) else f" in {self.output}"
        if not self.by_model:
            return f"People gave all of {labels}."
        after = ", after second opinions," if self.second_opinions else ""
        truth = f"That takes the reviewers' answers{after} as the truth."
        audit = command("review"), option("audit", 300)
        if self.error_bound is None:
            text = "No audit measured the error, so there is no bound on it. "
            return text + message("For one, give {} {}.", *audit)
        wrong = f"{labels} are wrong"
        if self.documents is not None:
            wrong = (
                f"the run's {counted(self.documents, 'document')} keep a wrong field of the model's"
            )
        text = (
            f"With {percent(self.bound_confidence)} confidence, at most {self.most_wrong:,} of "
            f"{wrong} ({share_above(self.error_bound)}). {truth}"
        )
        if self.audit is not None:
            return text
        text += " It holds if the hold-out is a random sample of rows like the batch's. "
        return text + message("For a bound that does not assume so, give {} {}.", *audit)

    def alarms(self) -> Iterator[str]:
        """Word what shows, or may show, that the promise has broken."""
        again = "label a fresh random sample of this batch, and decide again."
        if self._too_wrong:
            kind, alpha = self._too_wrong
            yield (
                "The promise has broken for this batch: the audit puts the error among the "
                f"{kind} rows above the {percent(alpha)} aimed at. The hold-out may be of "
                "other rows or labelled by another standard, or a small batch may be unlucky. "
                f"Before you rely on the model's labels, {again}"
            )
        if (new := self.new_classes) is None:
            return
        batch = self.rows - self.from_holdout
        found = (
            f"reviewers gave {new.rows:,} of the batch's {batch:,} rows a class that the model "
            f"lacks ({some(new.labels)})"
        )
        hidden = "The model is wrong on every such row that it accepted"
        hidden += f", and the audit met {new.accepted:,}." if new.accepted else "."
        if new.holdout_rows is None:
            yield (
                f"A new class: {found}. {hidden} Unless the hold-out had such rows about as often, "
                f"the promise has broken: {again} "
                + message("{} compares the two.", option("holdout", "FILE"))
            )
        elif new.is_shift:
            had = f"{new.in_holdout:,} of its {new.holdout_rows:,} rows"
            yield (
                f"The promise has broken, as the batch is unlike the hold-out: {found}, and the "
                f"hold-out has that in {had}. {hidden} Before you rely on its labels, {again}"
            )

    def details(self) -> Paragraphs:
        parts = self.disagreement.paragraphs()
        if (new := self.new_classes) and new.holdout_rows is not None and not new.is_shift:
            parts.append(
                f"Reviewers gave {counted(new.rows, 'row')} a class that the model lacks "
                f"({some(new.labels)}), and the hold-out has {new.in_holdout:,} such in "
                f"{new.holdout_rows:,}. That does not show the batch to be unlike it."
            )
        if self.valueless:
            rows = counted(self.valueless, "row")
            parts.append(f"Marked wrong or 'cannot tell', and so left with no value: {rows}.")
        elif unsure := self.disagreement.cannot_tell:
            parts.append(
                f"The label of {counted(unsure, 'row')} is 'cannot tell'. Against the model, that "
                "counts as an error."
            )
        if self.second_opinions and self.alpha is None:
            same = "Merge the review of this hold-out's decisions with {} too."
            parts.append(message(_ONE_PROTOCOL + same, option("second_opinions")))
        elif self.second_opinions:
            same = "The run's alpha holds for them only if its hold-out was labelled that way too."
            parts.append(_ONE_PROTOCOL + same)
        return [*parts, *self.warnings]
