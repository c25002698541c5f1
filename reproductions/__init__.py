"""The experiments of the two documents that demur is built on, through its public API."""
