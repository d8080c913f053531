traces: traces/week1.jsonl
out: output/week1.json
scores: baseline.csv
tags: week1-tags.json

axes: [mode, tool, recovery, turns, tag]
high_consequence_tags: [money] # Every refund is selected.
declare: [recovery=recovered] # The cohort is not ready without these.
target: 10
tolerance: 0.1
