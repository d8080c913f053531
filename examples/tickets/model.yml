name: tickets
version: 0.1.0
description: Routes a support ticket to its queue.
architecture: classifier

dataset:
  seed_samples: datasets/tickets.csv
  id_field: ticket
  request_field: text
  target_field: queue
  group_by: customer  # a customer's tickets stay on one side of every split
  split_ratios: [0.6, 0.15, 0.25]

training:
  select_by: accuracy

evaluation:
  slices: [channel]
  gates:
    accuracy: 0.85
    macro_f1: 0.85
    "slice:channel=chat": 0.75
    ece: {max: 0.10, tier: advisory}
  operating_point:
    objective: coverage  # answer as many tickets as possible,
    budget: {metric: selective_accuracy, min: 0.97}  # and leave the rest to a person

smoke:
  gates: {accuracy: 0.4}
