"""The program around the commands: its log, its errors and its exit status."""

import gc
import io
import logging
import os
import sys

from mkframe.cli import labelling
from mkframe.cli.commands import app
from mkframe.errors import FULL_DISK, MkframeError, quieten_decoders

app.add_typer(labelling.app)

_PREFIXES = {logging.WARNING: "Warning: ", logging.ERROR: "Error: "}


class _CurrentStderr(logging.Handler):
    """A progress bar redirects standard error while it shows, so that lines appear above it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(_PREFIXES.get(record.levelno, "") + record.getMessage(), file=sys.stderr)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # tasks are the unit of parallel work
    gc.set_threshold(100_000)  # imports and annotations make many objects, and few cycles
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a class may not suit the terminal
    quieten_decoders()
    log = logging.getLogger("mkframe")
    log.setLevel(logging.INFO)
    log.addHandler(_CurrentStderr())
    try:
        app()
    except (MkframeError, OSError) as error:
        if os.environ.get("MKFRAME_TRACEBACK"):
            raise
        remedy = ""
        if getattr(error, "errno", None) in FULL_DISK:
            remedy = ". Free some room, as with `mkframe cache --prune`; finished work is kept."
        sys.exit(f"Error: {error}{remedy}")
    except MemoryError:
        sys.exit("Error: out of memory. Run again with fewer --workers or a lower training.memory.")
    except SystemExit as stop:
        if stop.code == 130:
            print("Stopped. Finished work is kept: the same command continues.", file=sys.stderr)
        raise
    finally:
        gc.freeze()  # spares the search for cycles at exit
