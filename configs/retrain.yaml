# `make all LOGS=path`: the shipped model learns your labels, and is held to its own answers elsewhere.
dataset:
  train: [data/train] # Only replayed.
  holdout: [data/holdout] # What must not be lost.
  holdout_share: 0.25 # A verdict takes five held-out conversations.
shrink:
  base: shipped
package:
  credits: That model was then retrained on its owner's own logs and labels.
