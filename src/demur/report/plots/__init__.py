"""The figures of `demur.plot` and of the page."""
