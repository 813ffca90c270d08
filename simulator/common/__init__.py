"""Errors, events, formats, files and validation. No torch."""
