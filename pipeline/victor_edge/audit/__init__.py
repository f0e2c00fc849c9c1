"""Replaying an agent's transcripts through the model, to show where its runs went wrong."""
