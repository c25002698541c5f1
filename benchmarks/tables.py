"""A table of the manual is a function that yields its heading, and then its rows."""

import argparse
import os
import sys
import warnings

# Small inputs and few seeds, to see that the code runs. Such figures mean nothing.
QUICK = bool(os.environ.get("BENCH_QUICK"))


def scaled(count, least=1):
    """Return a number of rows or of seeds, which a quick run cuts to a twentieth."""
    return max(min(least, count), count // 20) if QUICK else count


def lines(rows):
    for number, cells in enumerate(rows):
        yield f"| {' | '.join(map(str, cells))} |"
        if number == 0:
            yield "|---" * len(cells) + "|"


def show(*tables):
    """Print the tables that are named on the command line, or all."""
    named = {table.__name__: table for table in tables}
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("tables", nargs="*", choices=named)
    warnings.simplefilter("ignore")
    for name in parser.parse_args().tables or named:
        print()
        for line in lines(named[name]()):
            print(line, flush=True)
