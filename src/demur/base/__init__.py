"""What knows nothing of models: errors, wording, exact levels and ranks, kernels and threads."""
