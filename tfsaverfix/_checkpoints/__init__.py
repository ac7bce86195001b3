"""What a checkpoint is, and what a directory holds. Nothing here deletes."""
