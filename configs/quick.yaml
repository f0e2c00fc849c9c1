# `make all`: every stage, from the sample logs to a small SmolLM's package, in minutes on two cores.
logs: [data/logs]
distill:
  teacher: shipped
dataset:
  train: [data/train]
  holdout: [data/holdout]
  validation_share: 0.04
shrink:
  base: HuggingFaceTB/SmolLM2-135M
  layers: 4
sft:
  learning_rate: 6.0e-4
  source_shares:
    "": 0.6 # The plain written examples.
    "written *": 0.15
dpo:
  searched_moments: 600
  learning_rate: 2.0e-5 # The default suits corrections, and is too high for the student's own mistakes.
  beta: 0.5
linear:
  iterations: 40
  inverse_penalty: 1.5
  source_weights: {"written *": 0.15}
evaluate:
  thresholds: {mean: 0.75, p95_ms: 100, size_mb: 50}
