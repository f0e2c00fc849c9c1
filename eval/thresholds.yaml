# What a model must reach to be shipped, released or published. CI runs it as `make gate`.
dataset:
  holdout: [data/holdout]
evaluate:
  thresholds:
    mean: 0.91
    recall: 0.43
    fallback: 0.1
    ece: 0.04
    size_mb: 50
    # A behaviour case's source is its kind, such as polling or negated-request.
    each_source: 0.08
    source_mean: 0.85
