schema_version: quality-policy/v1
metric: {rmse: {max_ci_upper: 2}}
