"""A better pre-classifier and score, learnt from one part of the hold-out."""

from demur.selection.refinement.refinement import Refinement

__all__ = ["Refinement"]
