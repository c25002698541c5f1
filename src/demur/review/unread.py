"""Cells and sheets of a workbook that are not read, although someone filled them in."""

import re
import zipfile
from collections.abc import Sequence
from xml.etree import ElementTree

from demur.io import paths
from demur.io.header import plain_name
from demur.io.source import Source
from demur.pipeline.sidecar import ANSWER
from demur.review.rows import Key


def unread_sheets(source: Source, read: Sequence[str | None]) -> list[str]:
    """Return the other sheets that have a row's key or the answers' header, as pasted rows do."""
    if source.sheet is None:
        return []
    import fastexcel

    with paths.open_bytes(source.name) as file:
        book = fastexcel.read_excel(file.read())
    found = []
    for name in (name for name in book.sheet_names if name not in read):
        cells = book.load_sheet(name, header_row=None, dtypes="string").to_polars()
        texts = (text for column in cells for text in column.drop_nulls())
        if any(Key.parse(text) or plain_name(text) == plain_name(ANSWER) for text in texts):
            found.append(name)
    return found


def failed_cells(source: Source) -> dict[str, str]:
    """Return the first cell of each row that holds an error, or a formula with no saved value.

    The keys are places, such as "row 5". fastexcel gives such cells as empty ones.
    """
    if paths.extension(source.name) not in (".xlsx", ".xlsm") or source.sheet is None:
        return {}
    with paths.open_bytes(source.name) as file, zipfile.ZipFile(file) as book:
        sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        own = next(sheet.attrib for sheet in sheets if sheet.get("name") == source.sheet)
        link = next(value for name, value in own.items() if name.endswith("}id"))
        links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
        target = next(each.get("Target", "") for each in links if each.get("Id") == link)
        xml = book.read(target[1:] if target.startswith("/") else f"xl/{target}")
    if not re.search(rb"""<(\w+:)?f[ >/]| t=["']e["']""", xml):
        return {}
    found: dict[str, str] = {}
    for cell in ElementTree.fromstring(xml).iterfind(".//{*}c"):
        kind, address = cell.get("t"), cell.get("r", "")
        unsaved = cell.find("{*}f") is not None and not cell.findtext("{*}v") and kind != "str"
        if kind == "e" or unsaved:
            found.setdefault(f"row {re.sub('[A-Z]', '', address)}", address)
    return found
