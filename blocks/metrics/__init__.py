"""What a sweep measures."""
