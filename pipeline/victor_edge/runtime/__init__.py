"""Answering decisions inside a host: the provider, its cache and its back ends."""
