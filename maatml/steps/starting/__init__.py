"""`init`: a model folder from an example, or from a user's table."""
