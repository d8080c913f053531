"""Side-by-side timings of whole processes."""
