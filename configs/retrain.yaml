# `make all LOGS=path`: the shipped model, tuned on your logs with data/ replayed so that it does not forget.
dataset:
  train: [data/train]
  holdout: [data/holdout] # Used only if the logs are too few to spare a conversation.
shrink:
  base: shipped
sft:
  learning_rate: 1.0e-4
  batch_size: 16
  quantized_share: 1
evaluate:
  against: shipped
package:
  credits: Starts from the victor-edge model that the package ships; its card credits its training data.
