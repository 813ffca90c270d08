"""Channel codes, CRCs and interleavers."""
