"""What `ls`, `prune` and `repair` know of a directory. The import loads none of this."""
