"""Training and batch lists on a Spark cluster. Only `session` may be imported without the extra."""
