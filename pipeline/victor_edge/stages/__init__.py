"""The pipeline: each stage is a function from files to files."""
