"""Trust a Hugging Face sentiment model only where it has earned it, from its logits.

python examples/text_model.py REVIEWS.csv

The file has the columns `text` and `label`. Rows labelled POSITIVE or NEGATIVE are the hold-out,
and must be a random sample. Rows with no label are the batch. It needs torch and transformers.
"""

import sys

import polars as pl
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import demur

NAME = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
tokenizer = AutoTokenizer.from_pretrained(NAME)
model = AutoModelForSequenceClassification.from_pretrained(NAME)
classes = [model.config.id2label[column] for column in range(model.config.num_labels)]


@torch.inference_mode()
def logits(texts):
    parts = (texts[start : start + 32].to_list() for start in range(0, len(texts), 32))
    tokens = (tokenizer(part, padding=True, truncation=True, return_tensors="pt") for part in parts)
    return torch.cat([model(**part).logits for part in tokens])


reviews = pl.read_csv(sys.argv[1], infer_schema=False)
holdout, batch = reviews.drop_nulls("label"), reviews.filter(pl.col("label").is_null())

selector = demur.Selector(logits(holdout["text"]), holdout["label"], classes=classes, logits=True)
decisions = selector.decide(logits(batch["text"]), alpha=0.05)
print(decisions)
print(batch.select("text").hstack(decisions.to_frame()))
