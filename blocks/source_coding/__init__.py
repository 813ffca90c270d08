"""Quantizers and image codecs."""
