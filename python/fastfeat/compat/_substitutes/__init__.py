"""What the hook calls where no drop-in module has the original's very function or rules."""
