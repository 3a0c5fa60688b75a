"""Training and batch lists on a Spark cluster. Only `session` and `cluster` may be imported without the extra."""
