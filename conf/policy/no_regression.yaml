# @package quality_gate
# The headline metric is at most 1 % worse than the baseline's.
schema_version: quality-policy/v1
min_samples: 100
baseline:
  allow_relative_regression: 0.01
