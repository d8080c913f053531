name: stored
architecture: classifier
dataset:
  seed_samples: rows.jsonl
  blind_samples: blind.jsonl
  features: [size]
  split_ratios: [0.5, 0.2, 0.3]
training: {hidden_size: 4, max_steps: 60, keep_checkpoints: 1}
logger: {kind: none}
evaluation:
  gates: {accuracy: 0.85}  # accuracy: 34/35 = 0.971, w95 0.855, from 20270102-160819-4225c0
  operating_point: {objective: recall, budget: {metric: false_positive_rate, max: 0.4}, grid: [0.3, 0.5]}
  score_threshold: 0.5  # best of 2 cuts on val: recall 0.923, false_positive_rate 0.231, from 20270102-160819-4225c0
  gates_benchmark: "5325ff93895ee2195abb27b1d05cf1a21648040dc237e5e2a58a7086a5efc278"
