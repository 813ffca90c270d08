"""From YAML to a checked flowgraph or study. No torch."""
