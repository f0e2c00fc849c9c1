# `make all LOGS=path`: the shipped model, tuned on your logs with data/ replayed so that it does not forget.
dataset:
  train: [data/train]
  holdout: [data/holdout]
shrink:
  base: shipped
sft:
  learning_rate: 1.0e-4
  batch_size: 16
  quantized_share: 1
evaluate:
  against: shipped
  thresholds: {mean: 0.88} # On data/holdout: a guard against forgetting.
package:
  credits: That model was then tuned on its owner's agent logs (`examples.jsonl`), with `data/train` replayed.
