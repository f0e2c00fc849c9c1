# `make all LOGS=path`: the shipped model, tuned on your labels and held to its own answers elsewhere.
dataset:
  train: [data/train] # Only replayed.
  holdout: [data/holdout] # What must not be lost.
  holdout_share: 0.25 # A verdict takes five held-out conversations.
shrink:
  base: shipped
sft:
  learning_rate: 1.0e-4
  batch_size: 16
  quantized_share: 1
package:
  credits: That model was then tuned on its owner's own logs and labels.
