# A SmolLM of 51M parameters, for real data: make all RECIPE=smollm LOGS=path TEACHER=name EXTRA_DATA="examples ..."
extends: release/epoch-1.yaml
dataset:
  validation_share: 0.04
  least_moments: 0
shrink:
  base: HuggingFaceTB/SmolLM2-135M
  layers: 13
  vocabulary: 8192
  exits: []
sft:
  learning_rate: 3.0e-4
  quantized_share: 0.2
  rationale_share: 0.05
  moments:
    steps: {share: 0.5}
  source_shares:
    "": 0.1 # The plain written examples.
    "written *": 0.06
dpo:
  epochs: 1
  searched_moments: 300
  learning_rate: 2.0e-5
  beta: 0.5
evaluate:
  thresholds: {mean: 0.8, p95_ms: 100, size_mb: 50}
