"""Where a campaign stands, from its file alone."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, replace

from demur.base.atomic import FilePath
from demur.base.text import Paragraphs, Summarised, counted
from demur.campaigns.state import opened_ledger
from demur.labelling.summary import CampaignSummary
from demur.review.unsettled import Disagreement


@dataclass(frozen=True, repr=False)
class CampaignStatus(Summarised):
    """Where a campaign stands.

    Attributes:
        summary: The labels spent, the phase, and an estimate of those still needed.
        classes: The labels that reviewers are offered.
        reviewers: How they agree with each other, where several answered a row.
    """

    summary: CampaignSummary
    classes: Sequence[Hashable]
    reviewers: Disagreement

    def to_dict(self) -> dict[str, object]:
        own = asdict(self.reviewers)
        agreed = {key: own[key] for key in ("agreement", "shared", "disputed", "ties", "reviewers")}
        return self.summary.to_dict() | {"classes": [*self.classes]} | agreed

    def paragraphs(self) -> Paragraphs:
        parts = [*self.summary.paragraphs(), *self.reviewers.paragraphs()]
        if ties := self.reviewers.ties:
            parts.append(f"They are tied on {counted(ties, 'row')}, which will be asked again.")
        return parts


def campaign_status_file(state: FilePath) -> CampaignStatus:
    """Tell the labels spent, the phase, and about how many are still needed.

    Args:
        state: The campaign's file, also one that `Campaign` keeps at its `path`.

    Returns:
        The campaign's `summary`, and how its `reviewers` agree where several answered a row.

    Raises:
        InputError: If there is no such campaign.

    Examples:
        >>> import demur, polars as pl
        >>> pl.DataFrame({"size": [row / 8 for row in range(400)]}).write_csv("pool.csv")
        >>> _ = demur.campaign_start_file("pool.csv", "job.demur", alpha=0.05)
        >>> demur.campaign_status_file("job.demur").summary.phase
        'learning'
    """
    with opened_ledger(state) as ledger:
        summary = CampaignSummary.of(ledger)
        votes = [*map(ledger.counted, ledger.store.votes().values())]
    agreed = Disagreement.among(votes, (one for own in votes for one in own.answers))
    reviewers = replace(agreed, ties=sum(own.is_conflict for own in votes))
    return CampaignStatus(summary, ledger.offered.values, reviewers)
