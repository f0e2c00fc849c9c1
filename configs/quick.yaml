# `make all`: from data/ to an evaluated GGUF in a few minutes on two cores.
dataset:
  train: [data/train]
  holdout: [data/holdout]
shrink:
  base: sentence-transformers/all-MiniLM-L6-v2
  layers: 3
sft:
  learning_rate: 3.0e-4
  rationale_weight: 0.05
dpo:
  searched_moments: 1000
evaluate:
  thresholds: {mean: 0.75, p95_ms: 100, size_mb: 50}
