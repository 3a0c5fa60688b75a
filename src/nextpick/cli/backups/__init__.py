"""Backups of a data folder: the file, taking one, and restoring one."""
