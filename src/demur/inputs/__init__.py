"""Users' arrays and labels, as a model's outputs and their strata."""
