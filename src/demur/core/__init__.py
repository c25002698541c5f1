"""What every method shares: exact levels and ranks, arrays, labels, groups and blocks."""
