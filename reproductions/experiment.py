"""What every experiment is given, and what it gives back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from matplotlib.figure import Figure
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Settings:
    quick: bool
    data: Path
    cache: Path | None

    def size[Size](self, full: Size, quick: Size) -> Size:
        return quick if self.quick else full


@dataclass(frozen=True)
class Result:
    table: pl.DataFrame
    figure: Figure


def averaged(trials: list[dict[str, Any]] | pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Average each measure within `keys`. Error and coverage also get a standard error."""
    frame = pl.DataFrame(trials)
    promised = pl.col([name for name in ("error", "coverage") if name in frame.columns])
    return frame.group_by(keys, maintain_order=True).agg(
        pl.all().mean(),
        (promised.std() / pl.len().sqrt()).name.suffix("_se"),
        trials=pl.len(),
    )
