"""The run's folder, and what tells whether stored work still holds."""
