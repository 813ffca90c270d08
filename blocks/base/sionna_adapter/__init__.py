"""The one place that touches Sionna."""
