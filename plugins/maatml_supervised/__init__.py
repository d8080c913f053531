"""The model families that need no download."""
