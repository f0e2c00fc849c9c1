# Add these blocks to ~/.victor/settings.yaml, then run `victor-edge doctor`.
edge_model:
  enabled: true

edge_budget:
  tool_budget_calibration_enabled: true
  # Written by `victor-edge collect LOGS --out moments.jsonl --outcomes FILE`, or by your own benchmark.
  outcomes: ~/.victor/outcomes.jsonl
