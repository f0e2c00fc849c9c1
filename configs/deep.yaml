# A deeper student for a GPU, twice as slow to run. Give it the field data and a teacher's soft labels as EXTRA_DATA.
extends: release.yaml
dataset:
  train: [data/train, data/extra]
shrink:
  base: sentence-transformers/all-MiniLM-L12-v2
  layers: 12
  vocabulary: 12288
sft:
  epochs: 3
  learning_rate: 1.5e-4
