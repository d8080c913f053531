cohort:
  require_ready: true
metrics:
  mean_score:
    min: 0.85
