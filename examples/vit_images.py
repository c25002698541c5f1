"""Label a folder of images by Sun and Xia's recipe: a frozen ViT, a trained last layer, then PSP.

python examples/vit_images.py FOLDER [--alpha 0.05] [--by-class] [--output labels.csv]

The images in FOLDER/CLASS/ are labelled, and must be a random sample: 70% of them train the last
layer, and 30% are the hold-out. The images directly in FOLDER are the batch. It needs torch and
transformers.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
import torch
from PIL import Image, ImageOps
from sklearn.linear_model import LogisticRegression
from transformers import ViTForImageClassification, ViTImageProcessorPil

import demur

NAME = "google/vit-base-patch16-224"
SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("folder", type=Path)
parser.add_argument("--alpha", type=float, default=0.05, help="the share that may be wrong")
parser.add_argument("--by-class", action="store_true", help="hold it in each predicted class")
parser.add_argument("--output", type=Path, help="a CSV file for the decisions")
options = parser.parse_args()


def images(pattern):
    found = options.folder.glob(pattern)
    return sorted(path for path in found if path.suffix.lower() in SUFFIXES)


labelled, batch = images("[!.]*/[!.]*"), images("[!.]*")
labels = [path.parent.name for path in labelled]
if len(set(labels)) < 2 or not batch:
    parser.error(f"{options.folder} must hold images, and two or more folders of labelled images.")
if not 0 < options.alpha < 1:
    parser.error("--alpha must lie between 0 and 1.")

device = "cuda" if torch.cuda.is_available() else "cpu"
processor = ViTImageProcessorPil.from_pretrained(NAME)
frozen = ViTForImageClassification.from_pretrained(NAME).vit.to(device)


@torch.inference_mode()
def features(paths):
    """Return what the ViT feeds its last layer: the state of the class token."""
    parts = []
    for start in range(0, len(paths), 16):
        opened = map(Image.open, paths[start : start + 16])
        upright = [ImageOps.exif_transpose(image).convert("RGB") for image in opened]
        pixels = processor(upright, return_tensors="pt").to(device)
        parts.append(frozen(**pixels).last_hidden_state[:, 0].cpu().numpy().copy())
    return np.concatenate(parts)


model = demur.SelectiveClassifier(
    LogisticRegression(max_iter=1_000),  # a linear layer with a softmax
    alpha=options.alpha,
    by="class" if options.by_class else None,
    holdout_size=0.3,
    random_state=0,
)
decisions = model.fit(features(labelled), labels).decide(features(batch))
table = pl.DataFrame({"image": [path.name for path in batch]}).hstack(decisions.to_frame())
print(decisions)
print(table)
if options.output:
    table.write_csv(options.output)
