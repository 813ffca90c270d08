"""What all blocks may use."""
