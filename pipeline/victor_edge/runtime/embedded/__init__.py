"""The default back end: a GGUF with a linear tier and a network, run in this process."""
