"""Continuous inputs: a Kafka topic, a growing file, and the binlog of a MySQL database."""
