"""The versioned schemas of what is saved, and their migrations."""
