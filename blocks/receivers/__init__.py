"""What a receiver does before it decides."""
