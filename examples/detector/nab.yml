name: nab-detector
version: 0.1.0
description: The detector on the Numenta Anomaly Benchmark. A series is a camera, and its family a site.
architecture: alarm_detector
plugins: [./alarms]

dataset:
  seed_samples: datasets/clips.jsonl
  id_field: clip
  request_field: null
  features: [signal]
  target_field: events
  group_by: camera
  split_ratios: [0.5, 0.25, 0.25]

training:
  max_steps: 400

evaluation:
  validator: alarms
  slices: [site]
  alarm_threshold: 0.05
  operating_point:
    threshold_key: alarm_threshold
    objective: recall
    budget: {metric: false_alarms_per_hour, max: 0.02}
