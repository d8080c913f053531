name: detector
version: 0.1.0
description: Raises an alarm at each burst of motion in a camera's clip.
architecture: alarm_detector
plugins: [./alarms]

dataset:
  seed_samples: datasets/clips.jsonl
  blind_samples: datasets/blind_v001.jsonl
  id_field: clip
  request_field: null
  features: [signal]
  target_field: events
  isolation:
    fields: [clip, camera, site]  # fine to coarse
    policy: {val: camera, benchmark: camera, blind: site}
  pins:
    val: ["camera:G01", "camera:G02", "camera:G11", "camera:G12", "camera:G21", "camera:G22"]
    benchmark: ["camera:G03", "camera:G04", "camera:G05", "camera:G13", "camera:G14", "camera:G15", "camera:G23", "camera:G24", "camera:G25"]
  attribution: datasets/ATTRIBUTION.md

training:
  select_by: all_layers_pass_rate
  keep_checkpoints: 4

evaluation:
  validator: alarms
  slices: [site]
  alarm_threshold: 0.5
  operating_point:
    threshold_key: alarm_threshold
    objective: recall
    budget: {metric: false_alarms_per_hour, max: 0.5, confident: true}
  gates:
    recall: 0.5
    false_alarms_per_hour: {max: 2.0}

smoke:
  max_steps: 80
  gates: {recall: 0.1}
