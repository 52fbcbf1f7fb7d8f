"""`align` with a dictionary: from recordings and transcripts as typed to TextGrids."""
