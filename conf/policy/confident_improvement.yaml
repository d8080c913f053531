# @package quality_gate
# The whole paired interval shows the candidate to be no worse than the baseline.
schema_version: quality-policy/v1
min_samples: 20
comparison:
  min_improvement: 0
  require_confident: true
