"""What a block is, what travels on its wires, and how it is found."""
