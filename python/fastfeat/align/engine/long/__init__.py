"""Cuts long recordings into pieces, and finds where they and their transcripts part ways."""
