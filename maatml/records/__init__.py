"""Versioned records, and the output folder that holds them."""
