"""Measuring, judging and sharing results that were produced elsewhere."""
