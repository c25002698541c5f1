"""Label the rows of a table with a scikit-learn pipeline, and send the doubtful ones to a person.

python examples/table_pipeline.py [TABLE.csv LABEL_COLUMN]

With no arguments it uses the handwritten digits that come with scikit-learn.
"""

import sys

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_digits
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import demur

if len(sys.argv) == 3:
    X = pd.read_csv(sys.argv[1])
    y = X.pop(sys.argv[2])
else:
    X, y = load_digits(return_X_y=True, as_frame=True)
X, batch, y, truth = train_test_split(X, y, test_size=0.4, random_state=0)

numbers = make_pipeline(SimpleImputer(), StandardScaler())
columns = make_column_transformer(
    (numbers, make_column_selector(dtype_include="number")),
    remainder=OneHotEncoder(handle_unknown="ignore"),
)
# The whole pipeline goes inside, so that none of its steps trains on the rows that calibrate.
pipeline = make_pipeline(columns, LogisticRegression(max_iter=1000))

selective = demur.SelectiveClassifier(pipeline, alpha=0.02, random_state=0).fit(X, y)
decisions = selective.decide(batch)
print(decisions)
print(
    f"\nWrong among the accepted: {demur.metrics.false_decision_proportion(truth, decisions):.1%}\n"
)

sets = (
    demur.CrossConformalClassifier(pipeline, alpha=0.02, random_state=0)
    .fit(X, y)
    .predict_set(batch)
)
print(sets)
print(f"\nSets that hold the true label: {demur.metrics.coverage(truth, sets):.1%}")
