"""The warehouse on Spark. These modules need the extra."""
