"""The small file beside a table of decisions, which tells review and merge about the run."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.io import paths
from demur.io.header import match_names
from demur.io.source import Source
from demur.pipeline.roles import Columns

if TYPE_CHECKING:
    from demur.pipeline.batch import FileResult

# The columns by which a merged file and a review's sheet are known.
SOURCE, KEY, ANSWER, NOTE = "demur_source", "row_key", "your_label", "your_note"


@dataclass(frozen=True)
class Record:
    """`fingerprint` stands for the hold-out and the outcome, and `alpha` is the highest level."""

    fingerprint: str
    rows: int
    accepted: int
    alpha: float
    classes: tuple[Any, ...]
    columns: Columns
    version: Literal[1] = 1


def record_path(decisions: FilePath) -> str:
    """Return "out.csv.demur.json" for a file, and "out/_demur.json" for a folder of parts."""
    name = os.fspath(decisions)
    folder, last = os.path.split(name)
    if last.startswith("*"):
        return f"{folder or '.'}/_demur.json"
    is_folder = paths.extension(name) not in paths.FORMATS or Path(name).expanduser().is_dir()
    return f"{name.rstrip('/')}/_demur.json" if is_folder else f"{name}.demur.json"


def write_record(result: "FileResult") -> None:
    """Write the record of a run, if it wrote decisions."""
    summary = result.summary
    if result.output is None or not hasattr(summary, "accepted"):
        return
    outcome = [(group.alpha, group.rows, group.accepted) for group in summary]
    identity = f"{result.calibrated.holdout.fingerprint}{outcome}"
    record = Record(
        hashlib.sha256(identity.encode()).hexdigest(),
        summary.rows,
        summary.accepted,
        max((group.alpha for group in summary), default=0.0),
        tuple(result.calibrated.classes.tolist()),
        result.columns,
    )
    with paths.drafting(record_path(result.output)) as draft:
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(record, enc_hook=str)) + b"\n")


def read_record(decisions: FilePath) -> Record:
    path = record_path(decisions)
    try:
        with paths.local_copy(path) as file:
            return msgspec.json.decode(file.read_bytes(), type=Record)
    except FileNotFoundError:
        raise InputError(
            f"Cannot find {path}, which demur decide writes beside its output. Keep the two "
            "together, under matching names, or run demur decide again."
        ) from None
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged: {error}. Run demur decide again.") from None


def refuse_reviewed(sources: Sequence[Source], label: str | None) -> None:
    """Refuse a hold-out whose labels are the model's own, or whose rows the model chose."""
    for source in sources:
        found = match_names([SOURCE, KEY, ANSWER], source.head.columns)
        if SOURCE in found or (label or "").casefold().startswith("demur_"):
            fault = "has labels that are partly the model's own, so they would hide its errors"
        elif KEY in found and ANSWER in found:
            fault = "is a sheet for reviewers (demur merge reads their answers)"
        else:
            continue
        raise InputError(
            f"{source.name} cannot be a hold-out: it {fault}. A hold-out is a random sample that "
            "people have labelled, which demur plan --sample draws."
        )
