extends: epoch-1.yaml
shrink:
  base: runs/epoch-2/sft
sft:
  learning_rate: 2.0e-4
  quantized_share: 0.3
  moments: # This epoch is for the steps, which need all layers to tell a live job from one that has ended.
    request: {share: 0.6}
    reply: {share: 0.6}
    error: {share: 0.4}
  source_shares:
    "": 0.35 # The plain written examples.
    "written steps: *": 1
    "written *: hard *": 0.7
    "written *": 0.35
