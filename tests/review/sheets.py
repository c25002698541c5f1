"""What a reviewer does with a workbook."""

import openpyxl
import polars as pl


def read(path="review.xlsx"):
    header, *rows = openpyxl.load_workbook(path)["review"].values
    return [dict(zip(header, row, strict=True)) for row in rows]


def answered(truth, path="review.xlsx"):
    # Much quicker than `read`, which is for checking a workbook with another library.
    rows = pl.read_excel(path, infer_schema_length=0, drop_empty_cols=False).to_dicts()
    return [row | {"your_label": truth[row["id"]]} for row in rows]


def save(rows, path="back.xlsx"):
    book = openpyxl.Workbook()
    book.active.title = "review"
    for row in [list(rows[0]), *(row.values() for row in rows)]:
        book.active.append(list(row))
    for row in book.active.rows:
        for cell in row:
            cell.data_type = "s" if cell.data_type == "f" else cell.data_type
    book.save(path)
    return path


def text(path):
    return pl.read_csv(path, infer_schema=False)


def accepted_ids():
    return set(text("decisions.csv").filter(demur_accepted="true")["id"])
