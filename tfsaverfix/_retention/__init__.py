"""Which checkpoints stay, and the one place that deletes the others."""
