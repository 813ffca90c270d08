"""Users who share the medium."""
