"""Minimises a link's losses."""
