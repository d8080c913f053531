"""The `cohort` commands."""
