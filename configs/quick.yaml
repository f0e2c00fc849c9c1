# `make all`: from data/ to an evaluated GGUF in a few minutes on two cores.
dataset:
  train: [data/train]
  holdout: [data/holdout]
shrink:
  layers: 2
sft:
  epochs: 1
  batch_size: 16
dpo:
  searched_moments: 1000
evaluate:
  thresholds: {mean: 0.75, p95_ms: 100, size_mb: 50}
