"""Labelling a whole pool: the learner, the choice of rows, and the certificate."""
