"""Takes the place of `pyspark.daemon`, the process from which an executor forks its Python workers.

Left alone, each worker spends seconds on imports, and collects garbage among all that it imported after every task.
"""

import gc
import sys
from importlib import import_module


def main() -> None:
    # Spark puts a zip of pyspark first, which has no compiled code.
    sys.path.sort(key=lambda entry: entry.endswith((".zip", ".jar")))
    # Not pyarrow or polars, whose threads would not survive a fork.
    for module in ("pyspark.worker", "nextpick.training.learning"):
        import_module(module)
    gc.freeze()
    import_module("pyspark.daemon").manager()


if __name__ == "__main__":
    main()
