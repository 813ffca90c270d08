"""Neural encoders and decoders."""
