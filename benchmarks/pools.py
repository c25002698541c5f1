"""The real pools that benchmarks of campaigns read from `--data FOLDER`, with their labels."""

import numpy as np
import polars as pl


def _codes(column):
    return np.unique(column.to_numpy(), return_inverse=True)[1]


def read_pool(folder, name):
    """Return a campaign's arguments, and every row's label as a number."""
    if name == "banking77_minilm":
        saved = np.load(folder / "pools" / f"{name}.npz")
        vectors = saved["features"].astype(np.float32)
        return {"features": vectors / np.linalg.norm(vectors, axis=1, keepdims=True)}, saved["y"]
    if name == "banking77":
        table = pl.read_csv(folder / "tables" / f"{name}.csv")
        return {"texts": table["text"]}, _codes(table["category"])
    if name in ("letter", "dry_bean"):
        part, label = ("pools", "letter") if name == "letter" else ("tables", "Class")
        table = pl.read_csv(folder / part / f"{name}.csv", infer_schema_length=None)
        return {"features": table.drop(label)}, _codes(table[label])
    if "gpt4o" in name:
        table = pl.read_csv(folder / "pools" / f"{name.removesuffix(' with texts')}.csv")
        predicted, y = np.split(_codes(pl.concat([table["predicted"], table["label"]])), 2)
        texts = {"texts": table["text"]} if name.endswith("texts") else {}
        return {"scores": table["confidence"].to_numpy(), "predicted": predicted, **texts}, y
    if name.startswith("imagenet"):
        saved = np.load(folder / "pools" / f"{name}.npz")
        return {"scores": saved["confidence"], "predicted": saved["predicted"]}, saved["y"]
    if name.startswith("supg"):
        saved = np.load(folder / "rare" / f"{name}.npz")
        return {"scores": saved["score"]}, saved["y"]
    table = pl.read_csv(folder / "rare" / f"{name}.csv.gz")
    return {"texts": table["text"]}, table["label"].to_numpy()
