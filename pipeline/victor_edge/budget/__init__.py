"""A tool budget that is learned from outcomes."""
