"""The parts of bench.py. Each takes the workload, and yields paragraphs and tables."""
