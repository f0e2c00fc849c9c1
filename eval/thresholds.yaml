# What a model must reach to be shipped or released: `make gate`, which CI runs, and `make release`.
dataset:
  holdout: [data/holdout]
evaluate:
  thresholds: {mean: 0.9, recall: 0.7, fallback: 0.1, ece: 0.04, size_mb: 24}
