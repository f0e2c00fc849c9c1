"""The systems that bench.py compares, and its report.

A system has `prepare`, which gives its model file, and `run`, which answers questions one at a time.
"""
