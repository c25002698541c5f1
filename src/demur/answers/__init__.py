"""The one store of questions for people, and of their answers."""

# The columns by which a sheet for reviewers is known, and a file that their answers were merged into.
KEY, ANSWER, NOTE, SOURCE = "row_key", "your_label", "your_note", "demur_source"
