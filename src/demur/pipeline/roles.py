"""Which column of a table stands for what, and those columns as the score layer's arguments."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from demur.base.errors import InputError
from demur.base.text import some
from demur.io.source import Needed

# The faults that no file is to blame for.
_ABOUT_AN_OPTION = re.compile(
    r"(alpha|bounds|by|confidence|method|seed|significance) (must|is|names) |extra is for"
    r"|weights names|Pass alpha|A rule keeps"
)


@dataclass(frozen=True)
class Columns:
    """The columns that a job takes.

    `scores` holds one column for each of `classes`; or one confidence; or, with two classes, the
    probability of the one at `positive`. For a number, it holds the prediction, or a low and a
    high one. `whole` is what probabilities add up to: 1, or 100 for percentages.
    """

    scores: tuple[str, ...]
    label: str | None = None
    classes: tuple[Any, ...] | None = None
    predicted: str | None = None
    segment: str | None = None
    extra: tuple[str, ...] = ()
    scale: str | None = None
    weight: str | None = None
    positive: int = 1
    logits: bool = False
    whole: float = 1.0
    regression: bool = False

    @property
    def is_positive_only(self) -> bool:
        return len(self.scores) == 1 and self.predicted is None and not self.regression

    def needed(self, *, labelled: bool = False) -> Needed:
        label = self.label if labelled else None
        numbers = [
            *self.scores,
            *self.extra,
            self.scale,
            self.weight,
            label if self.regression else None,
        ]
        labels = [self.predicted, self.segment, None if self.regression else label]
        return Needed(*([name for name in kind if name is not None] for kind in (numbers, labels)))

    def matrix(self, values: pl.DataFrame) -> Any:
        """Return the first argument of a calibrated object's methods."""
        scores = values[list(self.scores)].to_numpy(order="c")
        if self.whole != 1:
            scores = scores / self.whole
        if self.is_positive_only:
            other = np.zeros_like(scores) if self.logits else 1 - scores
            return np.hstack([other, scores] if self.positive else [scores, other])
        return scores

    def arguments(self, values: pl.DataFrame) -> dict[str, Any]:
        """Return the keyword arguments that hold one value a row."""
        arguments: dict[str, Any] = {key: values[name] for key, name in self._by_argument().items()}
        if self.extra:
            arguments["extra"] = values[list(self.extra)].to_numpy(order="c")
        return arguments

    def _by_argument(self) -> dict[str, str]:
        named = {
            "predicted": self.predicted,
            "segments": self.segment,
            "scale": self.scale,
            "weights": self.weight,
        }
        return {argument: name for argument, name in named.items() if name is not None}

    @contextmanager
    def explaining(self, source: str, place: Callable[[int], str]) -> Iterator[None]:
        """Make the score layer's messages name the file, the column and the line."""
        try:
            yield
        except InputError as error:
            if _ABOUT_AN_OPTION.match(str(error)):
                raise
            names = {"y": [self.label], "scores": self.scores, "predictions": self.scores}
            names |= {argument: [name] for argument, name in self._by_argument().items()}
            message = re.sub(
                rf"\b({'|'.join(names)})(?= has | holds | must | is missing )",
                lambda found: f"the column {some(names[found[1]], 3)}",
                str(error),
            )
            message = re.sub(
                r"position (\d[\d,]*\b)",
                lambda found: place(int(found[1].replace(",", ""))),
                message,
            )
            raise type(error)(f"{source}: {message}") from None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        if self.regression:
            scores = "the prediction" if len(self.scores) == 1 else "the low and high predictions"
        elif len(self.scores) > 1:
            scores = f"the scores of the {len(self.scores):,} classes {some(self.classes or (), 3)}"
        elif self.is_positive_only and self.classes:
            scores = f"the probability of the class {self.classes[self.positive]!r}"
        else:
            scores = "its confidence"
        roles = {
            "the truth": [self.label],
            "the predicted label": [self.predicted],
            scores: self.scores,
            "further signals": self.extra,
            "the segment": [self.segment],
            "the scale": [self.scale],
            "the weight": [self.weight],
        }
        taken = (f"{some(names, 3)} as {role}" for role, names in roles.items() if any(names))
        return f"Columns taken: {'; '.join(taken)}."
