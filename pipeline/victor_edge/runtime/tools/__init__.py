"""Choosing the tools that a request needs."""
