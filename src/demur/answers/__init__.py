"""The one store of questions for people, and of their answers."""

# The columns that mark a sheet for reviewers, and a file that their answers were merged into.
KEY, ANSWER, NOTE, SOURCE = "row_key", "your_label", "your_note", "demur_source"
