"""Measures nextpick beside its peers, and prints a table of ratios. It exits with 1 if any misses its target.

FOLDER holds events.parquet (user, item, type, time), items.parquet, and a set.json that names the preset.
"""

import argparse
import os
import platform
import sys
import time
import traceback
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import gorse
from benchmarks.comparing import HEADING
from benchmarks.load import Failed
from benchmarks.rows import ROWS, Bench


def main() -> bool:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    names = [*ROWS, "gorse"]
    parser.add_argument("--only", nargs="+", choices=names, metavar="ROW", help=f"of: {', '.join(names)}")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the trained projects here, for the next run")
    parser.add_argument("--gorse", metavar="URL", help="of an empty Gorse that takes no key, which is then filled")
    parser.add_argument(
        "--patience", type=float, default=1800, metavar="SECONDS", help="for each stage of Gorse's work"
    )
    options = parser.parse_args()
    if "gorse" in (options.only or ()) and not options.gorse:
        parser.error("the row gorse needs --gorse URL")
    rows = ROWS | (
        {"gorse": partial(gorse.compare, url=options.gorse, patience=options.patience)} if options.gorse else {}
    )

    print(f"{os.cpu_count()} cores ({platform.machine()}), Python {platform.python_version()}\n\n{HEADING}", flush=True)
    passes = True
    with ExitStack() as stack:
        scratch = options.keep or Path(stack.enter_context(TemporaryDirectory(prefix="nextpick-benchmark-")))
        bench = Bench(options.folder.resolve(), scratch.resolve())
        for name in (name for name in rows if name in (options.only or rows)):
            start = time.perf_counter()
            try:
                for figure in rows[name](bench):
                    print(figure, flush=True)
                    passes &= not figure.misses
            except Failed as error:
                print(f"{name} could not be measured. {error}", file=sys.stderr)
                passes = False
            except Exception:  # noqa: BLE001 (the other rows take long to reach, and may still be measured)
                traceback.print_exc()
                passes = False
            print(f"{name} took {time.perf_counter() - start:.0f} s, load {os.getloadavg()[0]:.1f}", file=sys.stderr)
    return passes


sys.exit(0 if main() else 1)
