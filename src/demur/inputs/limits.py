"""The largest inputs that demur takes. Larger ones are refused before any work is done."""

from demur.base.errors import InputError

MAX_CLASSES = 1_000_000
MAX_SEGMENTS = 100_000
MAX_CELLS = 2_000_000  # groups × segments
MAX_HOLDOUT_ROWS = 50_000_000


def check_holdout_rows(rows: int) -> None:
    if rows == 0:
        raise InputError("The hold-out has no rows.")
    if rows > MAX_HOLDOUT_ROWS:
        raise InputError(
            f"The hold-out has {rows:,} rows, and the limit is {MAX_HOLDOUT_ROWS:,}. "
            "A random sample of that size gives nearly the same result."
        )
