# What a model must reach to be shipped or released: `make gate`, which CI runs, and `make release`.
dataset:
  holdout: [data/holdout]
evaluate:
  thresholds: {mean: 0.85, fallback: 0.1, size_mb: 24}
