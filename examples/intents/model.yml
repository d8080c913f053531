name: intents
version: 0.1.0
description: Turns an utterance into its intent and slots, as JSON.
architecture: causal_sft
base_model: HuggingFaceTB/SmolLM2-135M-Instruct

dataset:
  seed_samples: datasets/train.jsonl
  val_samples: datasets/val.jsonl
  benchmark_samples: datasets/benchmark_v001.jsonl
  split_ratios: [1, 0, 0]
  prompt_spec: datasets/prompt_spec.json
  schema: datasets/schema.json

training:
  epochs: 1
  learning_rate: 1.0e-3
  lora: {r: 16, alpha: 32}

evaluation:
  slices: [intent]
  gates:
    all_layers_pass_rate: 0.5  # parses, meets the schema, and equals the target

smoke:
  gates: {output_nonempty_rate: 0.9}
