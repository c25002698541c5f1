"""The keywords that starting a campaign and rehearsing one share."""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

from demur.base.atomic import FilePath
from demur.base.levels import Level
from demur.campaigns.roles import PoolRoles
from demur.campaigns.table import PoolTable
from demur.inputs.strata import Alpha, By
from demur.inputs.values import Within
from demur.io.source import DecimalMark, Encoding, ReadOptions
from demur.labelling.campaign import Campaign
from demur.pipeline.options import ColumnNames


class _HandedOn(TypedDict, total=False):
    """`Campaign` takes these as they are."""

    alpha: Alpha | None
    recall: Level | None
    positive: Hashable | None
    confidence: Level
    by: By
    second_opinions: bool
    classes: Sequence[Hashable] | None
    within: Within | None
    embed: FilePath | None
    seed: int


class CampaignOptions(_HandedOn, total=False):
    """`campaign_start_file` describes them."""

    segment: str | None
    text: ColumnNames
    features: ColumnNames
    score: ColumnNames
    predicted: ColumnNames
    open_ended: bool | None
    known: str | None
    encoding: Encoding
    decimal: DecimalMark | None
    sheet: str | None


def reading_of(options: CampaignOptions) -> ReadOptions:
    encoding = options.get("encoding", "utf-8")
    return ReadOptions(encoding, options.get("decimal"), options.get("sheet"))


def new_campaign(
    table: PoolTable, roles: PoolRoles, options: Mapping[str, Any], path: Path | None = None
) -> Campaign:
    handed_on = {name: options[name] for name in options.keys() & _HandedOn.__optional_keys__}
    return Campaign(**handed_on, **roles.arguments(table), path=path)
