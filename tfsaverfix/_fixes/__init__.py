"""Install and undo, and one adapter for each fix. Its `patches()` lists all that it wraps."""
