"""Text to a checked `Model`."""
