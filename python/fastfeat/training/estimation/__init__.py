"""Statistics, and what is estimated from them. Functions of plain data that touch no file."""
