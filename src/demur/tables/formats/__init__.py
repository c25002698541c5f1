"""How each format is read and written."""
