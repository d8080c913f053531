# @package quality_gate
# A binary classifier surely ranks better than a coin.
schema_version: quality-policy/v1
min_samples: 50
metric:
  auroc:
    min_ci_lower: 0.5
