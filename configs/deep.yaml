# A deeper student for a GPU, still under 50 MB. Give it the field data and a teacher's soft labels as EXTRA_DATA.
extends: release.yaml
shrink:
  layers: 12
sft:
  epochs: 4
  learning_rate: 4.0e-4
  batch_size: 32
