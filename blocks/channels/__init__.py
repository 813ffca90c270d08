"""Media, and the blocks that say how they are used."""
