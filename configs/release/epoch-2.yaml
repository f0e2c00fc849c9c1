extends: epoch-1.yaml
shrink:
  base: runs/epoch-1/sft
sft:
  learning_rate: 2.0e-4
  quantized_share: 0.4
  moments:
    steps: {share: 0.3} # At full depth from here on.
  source_shares:
    "": 0.3 # The plain written examples.
    "written *: hard *": 1
    "written steps: *": 1
    "written *": 0.7
