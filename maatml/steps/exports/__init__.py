"""Making an export, checking it, and using it."""
