"""An output that is a folder: one part for each source, and a manifest once all are there."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.io import paths

MANIFEST = "_manifest.json"


@dataclass(frozen=True)
class Parts:
    folder: str
    extension: str

    @classmethod
    def named_by(cls, output: FilePath, first_source: str) -> "Parts | None":
        """Read "out/*.csv", or "out", whose parts take the batch's format. A file gives None."""
        name = os.fspath(output) if paths.is_url(output) else str(Path(output).expanduser())
        if pattern := re.fullmatch(r"(.+)[/\\]\*(\.[\w.]+)", name):
            return cls(pattern[1], pattern[2])
        is_folder = os.fspath(output).endswith(("/", os.sep)) or Path(name).is_dir()
        if Path(name).suffix and not is_folder:
            return None
        extension = paths.extension(first_source)
        is_text = extension in (".csv", ".tsv", ".jsonl")
        return cls(name.rstrip("/"), extension if is_text else ".parquet")

    def path(self, number: int) -> str:
        return f"{paths.absolute(self.folder)}/part-{number:06}{self.extension}"

    def check_empty(self) -> None:
        if self._files():
            raise InputError(
                f"The folder {self.folder} is not empty, and new parts would mix with what is "
                "there.",
                "Name a new folder, or a file such as decisions.csv.",
            )

    @contextmanager
    def filling(self) -> Iterator[None]:
        """Make the folder. Remove the parts on a failure, and a killed worker's drafts always."""
        if not paths.is_url(self.folder):
            Path(self.folder).mkdir(exist_ok=True)
        try:
            yield
        except BaseException:
            with suppress(OSError):
                self._remove(r"\.?part-\d+\..*")
            raise
        self._remove(r"\.part-\d+\..*\.partial")

    def write_manifest(self, sources: Sequence[str], rows: Sequence[int], summary: object) -> None:
        parts = [
            {"file": Path(self.path(number)).name, "source": source, "rows": count}
            for number, (source, count) in enumerate(zip(sources, rows, strict=True))
        ]
        manifest = {"rows": sum(rows), "parts": parts, "summary": summary}
        with paths.drafting(f"{self.folder}/{MANIFEST}") as draft:
            draft.write_text(json.dumps(manifest, indent=1, default=str), encoding="utf-8")

    def _files(self) -> list[str]:
        if paths.is_url(self.folder):
            system = paths.remote(self.folder)
            system.invalidate_cache()
            return list(system.find(self.folder))
        return [str(file) for file in Path(self.folder).glob("*")]

    def _remove(self, pattern: str) -> None:
        for file in self._files():
            if not re.fullmatch(pattern, Path(file).name):
                continue
            if paths.is_url(self.folder):
                paths.remote(self.folder).rm_file(file)
            else:
                Path(file).unlink(missing_ok=True)
