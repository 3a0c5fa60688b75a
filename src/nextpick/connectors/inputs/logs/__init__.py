"""Follows a growing file through rotation."""
