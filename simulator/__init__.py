"""The engine: it loads, checks, trains and sweeps flowgraphs, and knows no particular block."""
