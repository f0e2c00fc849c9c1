"""Asking a chat model about a decision: clients, prompts, and the reading of its replies."""
