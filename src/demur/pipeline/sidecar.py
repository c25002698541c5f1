"""The small file beside a table of decisions, which tells review and merge about the run."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import msgspec

from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.wording import command
from demur.io import paths
from demur.pipeline.roles import ColumnRoles
from demur.saving import schemas
from demur.saving.convert import check_version, rebuilt, to_state
lazy from demur.flagging.holdout import FlagHoldOut
lazy from demur.flagging.summary import FlagSummary
lazy from demur.saving.migrations import version_1
lazy from demur.selection.holdout import HoldOut
lazy from demur.selection.summary import DecisionSummary

NO_ALPHA = 1.0


@dataclass(frozen=True)
class Sidecar:
    """`fingerprint` stands for the hold-out and the outcome, and `alpha` is the highest level.

    `most_wrong` is the run's bound on its wrong accepted rows, unless the batch had shifted.
    `second_opinions` tells that the hold-out is known to have been labelled with those.
    With `open_values`, a row is right or wrong, and reviewers choose no class. Where documents are
    the unit, every count is of them. Only a run of `flag` has `flagged` rows, and their targets.
    """

    fingerprint: str
    rows: int
    accepted: int
    alpha: float
    classes: tuple[Any, ...]
    columns: ColumnRoles
    most_wrong: int | None
    second_opinions: bool
    open_values: bool = False
    within: str | None = None
    flagged: int | None = None
    precision: float | None = None
    recall: float | None = None


def sidecar_path(decisions: FilePath) -> str:
    """Return "out.csv.demur.json" for a file, and "out/_demur.json" for a folder of parts."""
    name = os.fspath(decisions)
    folder, last = os.path.split(name)
    if last.startswith("*"):
        return f"{folder or '.'}/_demur.json"
    is_folder = paths.extension(name) not in paths.FORMATS or Path(name).expanduser().is_dir()
    return f"{name.rstrip('/')}/_demur.json" if is_folder else name + paths.SIDECAR


def write_sidecar(
    decisions: FilePath,
    holdout: HoldOut,
    summary: DecisionSummary,
    columns: ColumnRoles,
    second_opinions: bool,
) -> None:
    outcome = [(group.alpha, group.rows, group.accepted) for group in summary]
    fingerprint = hashlib.sha256(f"{holdout.fingerprint}{outcome}".encode()).hexdigest()
    alpha, form = max((group.alpha for group in summary), default=0.0), holdout.format
    is_estimated = summary.guarantee.basis == "estimated shares"
    bound = None if summary.shift or is_estimated else summary.error_bound
    sidecar = Sidecar(
        fingerprint=fingerprint,
        rows=summary.rows,
        accepted=summary.accepted,
        alpha=alpha,
        classes=() if form.open_values else form.classes.values,
        columns=columns,
        most_wrong=None if bound is None else round(bound * summary.accepted),
        second_opinions=second_opinions,
        open_values=form.open_values or form.marked,
        within=form.within,
    )
    _write(decisions, sidecar)


def write_flag_sidecar(
    flags: FilePath,
    holdout: FlagHoldOut,
    summary: FlagSummary,
    columns: ColumnRoles,
    second_opinions: bool,
) -> None:
    """Flagged and cleared rows count as accepted. No alpha bounds their error together."""
    outcome = [(own.rows, own.flagged, own.cleared) for own in summary.segments]
    precision, recall = summary.targets.precision, summary.targets.recall
    sidecar = Sidecar(
        fingerprint=hashlib.sha256(f"{holdout.fingerprint}{outcome}".encode()).hexdigest(),
        rows=summary.rows,
        accepted=summary.rows - summary.to_review,
        alpha=NO_ALPHA,
        classes=holdout.positives.names.values,
        columns=columns,
        most_wrong=None,
        second_opinions=second_opinions,
        flagged=summary.flagged,
        precision=float(precision) if precision else None,
        recall=float(recall) if recall else None,
    )
    _write(flags, sidecar)


def _write(decisions: FilePath, sidecar: Sidecar) -> None:
    saved = {"version": schemas.VERSION, **to_state(sidecar, schemas.Sidecar)}
    with paths.drafting(sidecar_path(decisions)) as draft:
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(saved, enc_hook=str)) + b"\n")


def read_sidecar(decisions: FilePath) -> Sidecar:
    if paths.is_pipe(decisions):
        problem = "Decisions cannot come from a pipe: they need the note that lies beside them."
        raise InputError(problem, "Let " + command("decide") + " write a file, and name that.")
    path, again = sidecar_path(decisions), "Run " + command("decide") + " again."
    try:
        with paths.local_copy(path) as file:
            saved = msgspec.json.decode(file.read_bytes(), type=dict[str, Any])
        check_version(saved["version"], path)
        saved = version_1.sidecar(saved) if saved["version"] == 1 else saved
        return cast(Sidecar, rebuilt(rebuilt(saved, schemas.Sidecar), Sidecar))
    except FileNotFoundError:
        problem = f"Cannot find {path}, which " + command("decide") + " writes beside its output."
        hint = "Keep the two together, under matching names. Or: " + again
        raise InputError(problem, hint) from None
    except (msgspec.DecodeError, LookupError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}.", again) from None
