"""What alignment writes: a module for each format, and `folder` for where the files go."""

# Pickles of release 0.1.0 look for it here.
from fastfeat.align.results import AlignmentReport as AlignmentReport
