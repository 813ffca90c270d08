"""From a flowgraph to wired, built blocks, and their ledger."""
