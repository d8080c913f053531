"""Runs that travel between machines."""
