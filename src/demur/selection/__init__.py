"""Accept or abstain, with a guarantee on the error among the accepted rows."""

from demur.selection.counts import Counts
from demur.selection.decisions import Decisions
from demur.selection.rule import Rule
from demur.selection.sampling import sample_labels
from demur.selection.selector import Selector
from demur.selection.summary import DecisionSummary, GroupRecord

__all__ = [
    "Counts",
    "DecisionSummary",
    "Decisions",
    "GroupRecord",
    "Rule",
    "Selector",
    "sample_labels",
]
