# What a model must reach to be shipped, released or published. CI runs it as `make gate`.
dataset:
  holdout: [data/holdout]
evaluate:
  thresholds:
    mean: 0.93
    recall: 0.5
    fallback: 0.1
    ece: 0.04
    size_mb: 50
    # A behaviour case's source is its kind, such as polling or negated-request.
    each_source: 0.65
    source_mean: 0.92
