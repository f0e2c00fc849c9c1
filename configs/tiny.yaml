# For tests: every stage on a real model, in about a minute. It learns little.
dataset:
  train: [data/train]
  holdout: [data/holdout/error.jsonl]
  validation_share: 0.03
  most_moments: 480
shrink:
  base: sentence-transformers/all-MiniLM-L6-v2
  layers: 1
  vocabulary: 1024
sft:
  batch_size: 8
  checkpoint_steps: 10
dpo:
  searched_moments: 24
linear:
  iterations: 15
