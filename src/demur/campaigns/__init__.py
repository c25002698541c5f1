"""A campaign on files: its pool as a table, its rounds as sheets, and its commands."""
