"""Agents' logs: a reader for each format feeds one transcript type, from which come moments and what they prove."""
