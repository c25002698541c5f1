"""An error as the command line words it."""

import re
from contextlib import contextmanager

import pytest

from demur import InputError
from demur.base.wording import spelled
from demur.cli.running import as_flag


@contextmanager
def refused(pattern):
    """Expect an error that matches on the command line, and names no flag in Python."""
    with pytest.raises(InputError) as refusal:
        yield refusal
    assert re.search(pattern, spelled(refusal.value.message, as_flag))
    assert not re.search(r"--[a-z]", str(refusal.value))
