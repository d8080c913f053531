project: tabular-demo
input:
  path: ../data/predictions.csv
  task_type: regression
  target_column: target
  prediction_column: prediction
  baseline_prediction_column: previous
  slice_columns: [site]
  split_column: split # Training rows serve the privacy audit, and no metric.
release: ../examples/release_policy.yaml
quality_gate: ../examples/quality_policy.yaml
