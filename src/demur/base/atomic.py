"""Files that appear whole or not at all."""

import atexit
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from demur.base.errors import InputError

FilePath = str | os.PathLike[str]


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yield an empty file beside `path`, which takes its place if the block ends well."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device, not a file.")
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.partial")
    # A signal between the yield and the caller's block leaves this generator suspended for good.
    remove = atexit.register(partial(draft.unlink, missing_ok=True))
    try:
        draft.touch(exist_ok=False)
        if target.exists():  # a private file stays private
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    finally:
        remove()
        atexit.unregister(remove)
