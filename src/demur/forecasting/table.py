"""Reading the long form: a row for each series, cutoff and time, and a column for each model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import polars as pl

from demur.base.errors import InputError
from demur.base.levels import exact_level
from demur.base.text import percent, some
from demur.base.wording import option
from demur.forecasting.clock import TimeForm, ticks
from demur.inputs.arrays import Floats, Integers
from demur.io.cells import plain
from demur.io.columns import Schema, arrange, union
from demur.io.numbers import parse_numbers
from demur.io.reading import Tables, open_tables
from demur.io.source import Needed, walk

HORIZON = "demur_horizon"
USUAL_ID = "unique_id"
PROPHET = "yhat"
_NO_MODEL = re.compile(r".*-(lo|hi)-[\d.]+|.*_(lower|upper)|demur_.*|index|Unnamed: \d+|")


@dataclass(frozen=True)
class LongColumns:
    """The names of the columns. `id` is None for a single series."""

    id: str | None
    time: str
    cutoff: str
    label: str


def bound_names(model: str, alpha: Fraction) -> tuple[str, str]:
    """Return statsforecast's names for the two ends.

    >>> bound_names("ETS", Fraction(1, 40))
    ('ETS-lo-97.5', 'ETS-hi-97.5')
    """
    level = percent(1 - alpha).removesuffix("%")
    return f"{model}-lo-{level}", f"{model}-hi-{level}"


def bound_columns(names: Sequence[str], model: str) -> dict[str, Fraction]:
    """Return the columns that are named as a model's bounds, with the alpha of each."""
    found = (re.fullmatch(rf"{re.escape(model)}-(lo|hi)-(\d\d?(\.\d+)?)", name) for name in names)
    return {each[0]: exact_level(1 - Fraction(each[2]) / 100) for each in found if each}


class LongTable:
    """A table's columns as arrays. `role` is what messages call it."""

    def __init__(self, tables: Tables, role: str) -> None:
        self.role, self.sources = role, open_tables(tables, None, role)
        self.names = self.sources[0].head.columns

    def require(self, **columns: str | None) -> None:
        """Refuse a table that lacks a column, by the option that names it."""
        for keyword, name in columns.items():
            if name is not None and name not in self.names:
                problem = f"The {self.role} has no column {name!r}, only {some(self.names, 8)}."
                raise InputError(problem, "It is named by " + option(keyword) + ".")

    def models(self, columns: LongColumns) -> list[str]:
        """Return the columns that hold forecasts: Prophet's, or else all other numbers."""
        if PROPHET in self.names:
            return [PROPHET]
        source, taken = self.sources[0], vars(columns).values()
        others = (c for c in source.head if not (c.name in taken or _NO_MODEL.fullmatch(c.name)))
        return [
            column.name
            for column in others
            if column.dtype.is_numeric()
            or (
                column.dtype == pl.String
                and parse_numbers(column, source.decimal_comma([column.name]), True)[1] is None
            )
        ]

    def read(self, labels: Sequence[str | None], numbers: Sequence[str], whole: bool) -> None:
        """Set `values` to the named columns, and if `whole`, set `cells` to all of them."""
        needed = Needed(numbers, [name for name in labels if name is not None])
        blocks = [each for each in walk(self.sources, needed, whole) if len(each.values)]
        if not blocks:
            raise InputError(f"The {self.role} has no rows.")
        self.values = pl.concat([each.values for each in blocks], how="vertical_relaxed")
        if whole:
            schema: Schema = {}
            for each in blocks:
                schema = union(schema, dict(each.block.cells.schema))
            self.cells = pl.concat([arrange(each.block.cells, schema) for each in blocks])

    def numbers(self, name: str) -> Floats:
        """A missing number is NaN."""
        return self.values[name].cast(pl.Float64).to_numpy()

    def finite(self, name: str) -> Floats:
        if np.isinf(numbers := self.numbers(name)).any():
            row = np.isinf(numbers).argmax() + 1
            raise InputError(f"The {self.role}'s column {name!r} is infinite in row {row}.")
        return numbers

    def times(self, name: str, like: TimeForm | None = None) -> tuple[Integers, TimeForm]:
        """Read times, which must be `like` the others. Zones may differ, if both have one."""
        times, form = ticks(self.values[name], name)
        if like is not None and str(like) != str(form):
            problem = f"The {self.role}'s column {name!r} has {form}, but other times are {like}."
            zones = "Give a time zone to all of them, or to none."
            raise InputError(problem, zones if like.is_date and form.is_date else "")
        return times, form

    def series(self, name: str | None, known: list[str]) -> tuple[Integers, list[str]]:
        """Return each row's series, and the ids of new ones, which are numbered after `known`."""
        if name is None:
            return np.zeros(len(self.values), np.int64), [] if known else [""]
        runs = plain(self.values[name]).rle().struct.unnest()
        ids = runs["value"]
        if ids.dtype.is_float() and ids.eq_missing(whole := ids.cast(pl.Int64, strict=False)).all():
            ids = whole  # a merge in pandas turns 7 into 7.0
        if (ids := ids.cast(pl.String)).has_nulls():
            raise InputError(f"Some rows of the {self.role} have no {name!r}.")
        earlier = pl.Series(known, dtype=pl.String)
        every = pl.concat([earlier, ids]).unique(maintain_order=True)
        codes = ids.cast(pl.Enum(every)).to_physical().to_numpy().astype(np.int64)
        return np.repeat(codes, runs["len"].to_numpy()), every[len(known) :].to_list()
