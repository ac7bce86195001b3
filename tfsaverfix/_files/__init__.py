"""Paths and file operations. Only `remote` imports TensorFlow."""
