"""From bits, indices or features to symbols, and back."""
