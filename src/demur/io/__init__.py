"""Tables in files and frames: formats, paths and writers. It knows no method, and no review."""
