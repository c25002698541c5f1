"""What all methods have in common: a guarantee, and counting, summarising and applying."""
