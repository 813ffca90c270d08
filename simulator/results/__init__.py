"""Rows and tables as plain data. No torch."""
