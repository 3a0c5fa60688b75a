"""The state store in Redis."""
