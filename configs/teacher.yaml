# A full-size local teacher, for `--teacher local:PATH`. It needs a GPU, and is too large and slow to ship.
extends: release.yaml
shrink:
  base: HuggingFaceTB/SmolLM2-135M
  layers: 30
  vocabulary: 24576
sft:
  learning_rate: 3.0e-4
  epochs: 3
  quantized_share: 0
dpo:
  epochs: 0
  searched_moments: 0
quantize:
  type: Q8_0
evaluate:
  thresholds: {}
