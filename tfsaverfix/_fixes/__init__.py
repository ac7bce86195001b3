"""One module for each fix. Its `patches()` lists all that the fix wraps."""
