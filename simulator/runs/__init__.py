"""Checks, runs and publishes links and studies, here or on workers."""
