"""Consumes a topic that the user already has."""
