"""Cells of a workbook that are read as blank, although someone filled them in."""

import re
import zipfile
from xml.etree import ElementTree

from demur.tables import paths
from demur.tables.source import Source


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
