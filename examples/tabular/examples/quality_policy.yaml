schema_version: quality-policy/v1
metric_basis: clean
min_samples: 20
metric:
  rmse:
    max: 0.30
    max_ci_upper: 0.35
baseline:
  metric: rmse
  allow_relative_regression: 0.05
  allow_absolute_regression: 0.02
slices:
  worst_rmse_max: 0.45
  critical:
    external:
      column: site
      value: external
      metric: rmse
      max: 0.38
