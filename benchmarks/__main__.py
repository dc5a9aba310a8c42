"""Times each benchmark beside its peer, and prints the ratio and the share of the limit."""

import argparse
import os
import sys
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"  # before NumPy loads

from benchmarks import (
    approximations,
    beyond,
    commands,
    joint,
    labelling,
    large_images,
    loops,
    own_data,
    survival,
    sweep,
    training,
)
from benchmarks.bench import Bench
from mkframe.cli.printing import print_table
from mkframe.report.tables import Table
from mkframe.runtime.threads import one_thread

ROWS = {
    "detection": loops.detection,
    "sift": loops.dense_sift,
    "gram": loops.chi2_gram,
    "mkl": loops.mkl,
    "proposals": loops.proposals,
    "sliding": loops.sliding_window,
    "evaluate": commands.evaluate,
    "start": commands.start_up,
    "detect": commands.detect,
    "workers": training.two_workers,
    "rerun": training.rescorer_changed,
    "prediction": survival.prediction,
}
LONG_ROWS = {
    "full": training.from_empty_cache,
    "shortcuts": approximations.shortcuts,
    "features": approximations.features,
    "sweep": sweep.every_entry,
}
OTHER_ROWS = (
    own_data.ROWS
    | beyond.ROWS
    | labelling.ROWS
    | large_images.ROWS
    | {
        "table1": joint.table_1,
        "area": joint.area_ap,
        "subwindow": joint.subwindow_search,
        "added": joint.added_time,
        "yolov2": joint.yolov2,
        "kills": survival.kills,
        "cluster": survival.cluster,
        "limits": survival.limits,
        "installs": survival.installs,
    }
)
"""They need no run of voc2008."""
EVERY_ROW = ROWS | LONG_ROWS | OTHER_ROWS


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"some of: {' '.join(EVERY_ROW)}")
    parser.add_argument(
        "--run", type=Path, default=Path("runs/voc2008"),
        help="the folder of a finished `mkframe run voc2008`; `full` makes it if it is absent",
    )  # fmt: skip
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - EVERY_ROW.keys():
        parser.error(f"there is no benchmark {', '.join(unknown)}")
    names = arguments.rows or list(ROWS)
    if set(names) - OTHER_ROWS.keys() and not (arguments.run / "model").is_dir():
        names = list(dict.fromkeys(["full", *names]))
    bench, results = Bench(arguments.run), []
    with one_thread():
        for name in names:
            for result in EVERY_ROW[name](bench):
                print(" | ".join(result.cells()), file=sys.stderr)
                results.append(result)
    header = ["work", "mkframe", "peer", "ratio", "share of the limit", "target", "met"]
    print_table(Table("Benchmarks", header, [result.cells() for result in results], len(header)))
    sys.exit(any(result.met is False for result in results))


if __name__ == "__main__":
    main()
