"""The one check of whether a batch is like the hold-out."""
