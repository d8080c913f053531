"""One module for each case. Its `run(bench)` yields a Comparison for each row of the table."""
