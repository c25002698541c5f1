"""Numbers as people and spreadsheets write them."""

from collections.abc import Iterable, Sequence

import polars as pl

# What a spreadsheet shows, and saves in a CSV, where a formula fails. A line for each language.
_FAILED = """
    #N/A #DIV/0! #VALUE! #REF! #NUM! #NAME? #NULL! #SPILL! #CALC! #FIELD! #BLOCKED! #CONNECT!
        #BUSY! #UNKNOWN! #GETTING_DATA #PYTHON! #ERROR! Err:502 Err:503 Err:504 Err:522 Err:523
    #NV #WERT! #BEZUG! #ZAHL! #ÜBERLAUF! #KALK!
    #VALEUR! #NOMBRE! #NOM? #NUL! #PROPAGATION! #EPARS!
    #N/D #¡DIV/0! #¡VALOR! #¡REF! #¡NUM! #¿NOMBRE? #¡NULO! #¡DESBORDAMIENTO!
    #VALOR! #NÚM! #NOME? #NULO! #DESPEJAR!
    #VALORE! #RIF! #NULLO! #ESPANSIONE!
    #N/B #DEEL/0! #DELING.DOOR.0! #WAARDE! #VERW! #GETAL! #NAAM? #LEEG! #OVERLOOP!
    #SAKNAS! #DIVISION/0! #VÄRDEFEL! #REFERENS! #OGILTIGT! #NAMN? #SKÄRNING!
    #I/T #VÆRDI! #VERDI! #REFERENCE! #NAVN?
    #PUUTTUU! #JAKO/0! #ARVO! #VIITTAUS! #LUKU! #NIMI? #TYHJÄ!
    #N/D! #DZIEL/0! #ARG! #ADR! #LICZBA! #NAZWA? #ZERO!
    #YOK #SAYI/0! #DEĞER! #BAŞV! #SAYI! #AD? #BOŞ!
    #Н/Д #ДЕЛ/0! #ЗНАЧ! #ССЫЛКА! #ЧИСЛО! #ИМЯ? #ПУСТО!
"""  # noqa: RUF001
NO_VALUE = ["", "na", "n/a", "<na>", "nan", "null", "none", "\\n", *_FAILED.lower().split()]
_FLAGS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
# 1,234 could be either. 0,234 and 1,23 have a decimal comma.
_EITHER = r"^[-+]?[1-9]\d{0,2},\d{3}$"
_POINT_EITHER = r"^[-+−]?[1-9]\d{0,2}\.\d{3}$"
_DECIMAL_COMMA = r"^[-+]?(\d*|\d{1,3}([. ]\d{3})+),\d+([eE][-+]?\d+)?\s*%?$"


def _texts(columns: Iterable[pl.Series], mark: str) -> pl.Series:
    """Return the cells that are text, and hold a mark."""
    none = pl.Series(dtype=pl.String)
    cells = pl.concat([none, *(c for c in columns if c.dtype == pl.String)]).rechunk()
    # Mostly there are none, and each step of Polars has a fixed cost.
    if cells.is_empty() or not (is_marked := cells.str.contains(mark, literal=True)).any():
        return none
    return cells.filter(is_marked).str.strip_chars()


def _any_match(cells: pl.Series, pattern: str, unless: str = "^$") -> bool:
    return len(cells) > 0 and (cells.str.contains(pattern) & ~cells.str.contains(unless)).any()


def shows_decimal_comma(columns: Iterable[pl.Series]) -> bool:
    """Tell whether some cell can only be read with a decimal comma."""
    return _any_match(_texts(columns, ","), _DECIMAL_COMMA, unless=_EITHER)


def shows_decimal_point(columns: Iterable[pl.Series]) -> bool:
    """Tell whether some cell has a point that cannot mark thousands."""
    return _any_match(_texts(columns, "."), r"^[^.]*\.\d[^,.]*$", unless=_POINT_EITHER)


def shows_both_marks(columns: Iterable[pl.Series]) -> bool:
    """Tell whether some cell, such as 1.234,5, shows that thousands are marked."""
    return _any_match(_texts(columns, ","), r"\d(\.\d{3},|,\d{3}\.)\d")


def has_unclear_marks(columns: Sequence[pl.Series], doubts_points: bool) -> bool:
    """Tell whether some cell, such as 1,234, is read by what other cells show."""
    commas = _texts(columns, ",")
    if commas.is_empty() and not doubts_points:
        return False
    either = r"^[-+−]?[1-9]\d{0,2}([.,\s']\d{3})+\s*%?$"
    return pl.concat([commas, _texts(columns, ".")]).str.contains(either).any()


def first_unclear_point(cells: pl.Series) -> int | None:
    """Return the first row of text such as 1.234, whose point could mark thousands."""
    rows = cells.str.strip_chars().str.contains(_POINT_EITHER).arg_true()
    return rows[0] if len(rows) else None


def parse_numbers(cells: pl.Series, comma: bool, declared: bool) -> tuple[pl.Series, int | None]:
    """Return a column as floats, null where empty, and its first row that is not a number.

    A lone mark is read as thousands only if the user `declared` which mark is the decimal one.

    >>> parse_numbers(pl.Series([" 0,5", "95%", "NA", "1.234,5"]), True, False)[0].to_list()
    [0.5, 0.95, None, 1234.5]
    """
    if cells.dtype.is_float():
        return cells, None
    if cells.dtype.is_numeric() or cells.dtype == pl.Null:
        return cells.cast(pl.Float64), None
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cells, 0 if len(cells) else None
    cells = cells.cast(pl.String)
    if not (comma and cells.str.contains(".", literal=True).any()):
        plain = cells.str.replace(",", ".", literal=True) if comma else cells
        if (numbers := plain.cast(pl.Float64, strict=False)).null_count() == cells.null_count():
            return numbers, None

    text = pl.first().str.strip_chars().str.replace("−", "-", literal=True)
    mark, grouping = (",", r"[.\s']") if comma else (r"\.", r"[,\s']")
    grouped = rf"^[-+]?[1-9]\d{{0,2}}({grouping}\d{{3}})+({mark}\d+){'?' if declared else ''}$"
    ungrouped = text.str.replace_all(grouping, "")
    text = pl.when(text.str.contains(grouped)).then(ungrouped).otherwise(text)
    digits = text.str.replace(r"\s*%$", "e-2")
    if comma:
        digits = pl.when(~digits.str.contains(r"\.")).then(digits.str.replace(",", "."))
    number = digits.cast(pl.Float64, strict=False)
    bad = number.is_null() & ~text.str.to_lowercase().is_in(NO_VALUE)
    numbers, faults = cells.to_frame().select(number=number, bad=bad)
    return numbers.alias(cells.name), faults.arg_true()[0] if faults.any() else None


def parse_flags_or_numbers(cells: pl.Series) -> tuple[pl.Series, int | None]:
    """Return what `parse_numbers` does, with true and yes as 1, and false and no as 0."""
    if cells.dtype == pl.Boolean:
        cells = cells.cast(pl.Float64)
    elif not cells.dtype.is_numeric():
        cells = cells.cast(pl.String).str.strip_chars().str.to_lowercase().replace(_FLAGS)
    return parse_numbers(cells, shows_decimal_comma([cells]), False)
