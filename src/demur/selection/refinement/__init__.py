"""A better pre-classifier and score, learnt from one part of the hold-out."""
