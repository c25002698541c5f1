"""Where a guarantee holds: in each cell, which is one group of classes in one segment."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from demur.base.errors import InputError, check_both_have
from demur.base.levels import Level, exact_level
from demur.base.text import some
from demur.inputs.arrays import Codes
from demur.inputs.factorize import factorize, look_up
from demur.inputs.labels import MISSING, Labels
from demur.inputs.limits import MAX_CELLS, MAX_SEGMENTS

REST = "*"

By = str | Mapping[Any, Any] | None
Alpha = Level | Mapping[Any, Level]


@dataclass(frozen=True)
class Groups:
    """A partition of the classes. With `by=None` its one group is named "*"."""

    names: Labels
    of_class: Codes
    by_class: bool = False

    @classmethod
    def from_by(cls, by: By, classes: Labels, *, keep_rest: bool = False) -> "Groups":
        """Read `by`. `keep_rest` keeps the group "*" even if empty, for classes yet to be met."""
        if isinstance(by, str) and by == "class":
            return cls(classes, np.arange(len(classes), dtype=np.int32), by_class=True)
        if by is not None and not isinstance(by, Mapping):
            raise InputError(
                'by must be None, "class", or a mapping such as {"critical": ["cat", "dog"]}, '
                f"not {by!r}."
            )
        names = list(by or {})
        of_class = np.full(len(classes), -1, np.int32)
        for group, (name, members) in enumerate((by or {}).items()):
            for member in _members(name, members):
                code = classes.code(member)
                if code < 0:
                    raise InputError(
                        f"The group {name!r} names {member!r}, which is not one of the classes "
                        f"{some(classes.values)}."
                    )
                if of_class[code] not in (-1, group):
                    raise InputError(
                        f"The class {member!r} is in two groups, {names[of_class[code]]!r} and "
                        f"{name!r}. Keep it in one."
                    )
                of_class[code] = group
        if keep_rest or not names or (of_class < 0).any():
            if REST not in names:
                names.append(REST)
            of_class[of_class < 0] = names.index(REST)
        return cls(Labels(tuple(names)), of_class)

    def __len__(self) -> int:
        return len(self.names)

    def levels(self, alpha: Alpha) -> list[Fraction]:
        """Return the level of each group."""
        if not isinstance(alpha, Mapping):
            return [exact_level(alpha)] * len(self)
        chosen = {}
        for name, value in alpha.items():
            group = self.names.code(name)
            if group < 0 and name != REST:
                raise InputError(
                    f"alpha names {name!r}, which is not one of the groups "
                    f"{some(self.names.values)}. Groups are made with by=."
                )
            chosen[REST if name == REST else group] = exact_level(value, f"alpha[{name!r}]")
        lacking = [name for group, name in enumerate(self.names.values) if group not in chosen]
        if lacking and REST not in chosen:
            raise InputError(
                f'alpha has no level for {some(lacking)}. Add it, or "*" for the rest.'
            )
        return [chosen[group if group in chosen else REST] for group in range(len(self))]


def _members(name: Hashable, members: Any) -> list[Any]:
    if isinstance(members, str) or not isinstance(members, Iterable):
        return [members]
    if listed := list(members):
        return listed
    raise InputError(f"The group {name!r} has no classes.")


@dataclass(frozen=True)
class Segments:
    """The hold-out's segments, or none. Rows with no segment are together the segment None."""

    names: Labels | None = None
    has_blank: bool = False

    @classmethod
    def of_holdout(
        cls, segments: Any, rows: int, groups: int = 1, *, may_be_rare: bool = False
    ) -> tuple["Segments", Codes]:
        """Return the segments, and the segment of each hold-out row."""
        if segments is None:
            return cls(), np.zeros(rows, np.int32)
        codes, distinct = factorize(segments, "segments", rows)
        mostly_single = rows >= 100 and len(distinct) > 0.9 * rows and not may_be_rare
        if len(distinct) > MAX_SEGMENTS or mostly_single:
            raise InputError(
                f"segments has {len(distinct):,} different values in {rows:,} rows, so it looks "
                "like an id or a measurement. A segment is shared by many rows, as a site or a "
                f"language is, and there can be at most {MAX_SEGMENTS:,}."
            )
        names = Labels.found_in(distinct, [])  # "North" and "north" are one segment
        found = cls(names, has_blank=bool((names.codes(distinct) == MISSING).any()))
        if len(found) * groups > MAX_CELLS:
            raise InputError(
                f"{groups:,} groups in {len(found):,} segments are more than the limit of "
                f"{MAX_CELLS:,} pairs. Merge some groups or segments."
            )
        return found, found._renumber(codes, distinct)[0]

    def __len__(self) -> int:
        return 1 if self.names is None else len(self.names) + self.has_blank

    def name(self, code: int) -> Hashable:
        return None if self.names is None or code == len(self.names) else self.names.values[code]

    def of_batch(self, segments: Any, rows: int) -> tuple[Codes, list[Hashable]]:
        """Return each row's segment, and the new ones: those are numbered on from `len(self)`."""
        check_both_have("segments", self.names is not None, segments is not None)
        if segments is None:
            return np.zeros(rows, np.int32), []
        return self._renumber(*factorize(segments, "segments", rows))

    def _renumber(self, codes: Codes, distinct: list[Hashable]) -> tuple[Codes, list[Hashable]]:
        assert self.names is not None
        segment_of = self.names.codes(distinct)
        if self.has_blank:
            segment_of[segment_of == MISSING] = len(self.names)
        unseen = np.flatnonzero(segment_of < 0)
        if len(unseen) > MAX_SEGMENTS:
            raise InputError(
                f"segments has {len(unseen):,} values that the hold-out lacks, so it looks like "
                f"an id. There can be at most {MAX_SEGMENTS:,} segments."
            )
        new = [None if segment_of[code] == MISSING else distinct[code] for code in unseen]
        segment_of[unseen] = len(self) + np.arange(len(unseen))
        return look_up(segment_of, codes), new
