"""Sweeps a trained link, and counts."""
