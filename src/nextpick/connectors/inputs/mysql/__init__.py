"""Keeps items and users level with tables in MySQL or MariaDB."""
