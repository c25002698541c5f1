"""Redraw the experiments of Sun and Xia's paper (psp-…) and of the conformal notes."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import matplotlib
import polars as pl

from reproductions import conditional, drawing, marginal, psp, sets, study
from reproductions.experiment import Result, Settings

EXPERIMENTS: dict[str, Callable[[Settings], Result]] = {
    "psp-indecision": psp.indecision,
    "psp-class-wise": study.class_wise,
    "psp-overall": study.overall,
    "psp-oracle": psp.oracle,
    "psp-cifar10": psp.cifar10,
    "notes-bands": marginal.bands,
    "notes-split": marginal.one_split,
    "notes-coverage": marginal.coverage,
    "notes-full": marginal.full_against_split,
    "notes-jackknife": marginal.jackknife,
    "notes-cqr": conditional.cqr,
    "notes-aps": sets.aps_map,
    "notes-top-mass": sets.top_mass,
    "notes-spike": conditional.spike,
    "notes-shift": conditional.shift,
    "notes-models": marginal.three_models,
}
FOLDER = Path("build/reproductions")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    if unknown := [name for name in options.names if name not in EXPERIMENTS]:
        parser.error(f"there is no experiment {unknown[0]}. Choose from {', '.join(EXPERIMENTS)}.")
    names = options.names or list(EXPERIMENTS)
    if "psp-cifar10" in names and not (options.data and (options.data / psp.CIFAR10).is_file()):
        need = f"psp-cifar10 needs --data FOLDER, with the file FOLDER/{psp.CIFAR10}."
        if options.names or options.data:
            parser.error(need)
        print(f"Skipped: {need}\n", file=sys.stderr)
        names.remove("psp-cifar10")

    folder = FOLDER / "quick" if options.quick else FOLDER
    folder.mkdir(parents=True, exist_ok=True)
    cache = None if options.quick else FOLDER / "cache"
    for name in names:
        _run(name, Settings(options.quick, options.data or Path(), cache), folder)
    print(f"The figures and tables are in {folder}.")


def _run(name: str, settings: Settings, folder: Path) -> None:
    with matplotlib.rc_context(drawing.STYLE):
        result = EXPERIMENTS[name](settings)
        drawing.save(result.figure, folder / f"{name}.png")
    result.table.write_csv(folder / f"{name}.csv", float_precision=5)
    with pl.Config(
        tbl_formatting="NOTHING",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        tbl_rows=-1,
        tbl_cols=-1,
        tbl_width_chars=-1,
        float_precision=4,
    ):
        print(f"{name}. {EXPERIMENTS[name].__doc__}\n{result.table}\n", flush=True)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m reproductions",
        description=__doc__,
        epilog="\n".join(f"{name:16} {run.__doc__}" for name, run in EXPERIMENTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="what to run (default: all)")
    parser.add_argument("--quick", action="store_true", help="fewer trials and settings")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="as in docs/labels.md")
    return parser
