"""Plugging the edge model into agents and servers."""
