"""The jobs that users run, each a line from a source to published files."""
