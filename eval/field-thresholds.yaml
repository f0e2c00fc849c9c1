# The part of `make gate` that needs the real test data, which is not in this repository.
dataset:
  holdout: [../shared/field/test.jsonl.xz, ../shared/field/wide-test.jsonl.xz]
evaluate:
  thresholds: {mean: 0.875, fallback: 0.1, ece: 0.04}
