"""Trains an aligner: the updates as functions of plain data, and one module a stage."""
