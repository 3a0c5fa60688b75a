"""Kills nextpick in the middle of its work, again and again, and checks what is left."""
