"""The log of the runtime's own decisions and their corrections."""
