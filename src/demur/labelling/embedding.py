"""Texts as vectors, from a sentence model."""

import os
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
lazy from sentence_transformers import SentenceTransformer

from demur.base.errors import InputError
from demur.inputs.arrays import ArrayLike, Floats, as_floats

#: A sentence model's name on the Hugging Face hub, its folder, or a function of a list of texts.
Embed = str | os.PathLike[str] | Callable[[list[str]], ArrayLike]


def embedded(texts: Sequence[str], embed: Embed) -> Floats:
    """Return a vector for each text. Equal texts are embedded once."""
    place = {text: at for at, text in enumerate(dict.fromkeys(texts))}
    function = embed if callable(embed) else _sentence_model(os.fspath(embed)).encode
    vectors = as_floats(function(list(place)), "embed", np.float32)
    if vectors.ndim != 2 or len(vectors) != len(place) or not np.isfinite(vectors).all():
        raise InputError.about("embed", "must give one vector of finite numbers for each text.")
    return vectors[[place[text] for text in texts]]


@lru_cache(1)
def _sentence_model(name: str) -> Any:
    try:
        load = SentenceTransformer
    except ImportError:
        hint = 'Install demur with its extra "embeddings".'
        raise InputError.about("embed", "needs sentence-transformers.", hint) from None
    try:
        return load(name)
    except (OSError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError.about(
            "embed", f"names {name!r}, which cannot be loaded: {reason}"
        ) from error
