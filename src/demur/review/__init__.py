"""Handing rows to people as workbooks or Label Studio's tasks, and merging their answers."""
