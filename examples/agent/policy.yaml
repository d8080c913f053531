cohort:
  require_ready: true
metric:
  mean_score:
    min: 0.85
comparison:
  min_improvement: 0
  require_confident: true
