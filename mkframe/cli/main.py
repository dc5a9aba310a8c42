"""The commands. Each imports its work when it is called, so that `--help` is instant."""

import gc
import io
import json
import logging
import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import mkframe

app = typer.Typer(
    help="Multiple-kernel object detection.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Recipe = Annotated[str, Argument(help="A recipe's path, or the name of an installed one.")]
Data = Annotated[Path | None, Option(help="A data set to use in place of the recipe's.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change the recipe: classes=[car], channels-=ssim."),
]
Out = Annotated[Path | None, Option(help="The folder for the results. [default: under runs/]")]
Workers = Annotated[int | None, Option(min=1, help="Processes to work in. [default: all cores]")]
Plugins = Annotated[
    list[Path] | None,
    Option("--plugin", metavar="FILE.py", exists=True, dir_okay=False, help="Load a local plugin."),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


@app.command()
def run(
    recipe: Recipe,
    data: Data = None,
    settings: Settings = None,
    out: Out = None,
    workers: Workers = None,
    plugins: Plugins = None,
) -> None:
    """Train, detect, evaluate and report."""
    from mkframe.cli.printing import print_run

    print_run(
        mkframe.run(
            recipe,
            data=data,
            settings=settings or (),
            out=out,
            workers=workers,
            plugins=plugins or (),
        )
    )


@app.command()
def ablate(
    recipe: Recipe,
    vary: Annotated[
        list[str] | None,
        Option(metavar="KEY=A,B,C", help="Values to compare. [default: the recipe's variants]"),
    ] = None,
    data: Data = None,
    settings: Settings = None,
    out: Out = None,
    workers: Workers = None,
    plugins: Plugins = None,
) -> None:
    """Run variants of a recipe, and compare them."""
    from mkframe.cli.printing import print_ablation

    print_ablation(
        mkframe.ablate(
            recipe,
            vary or (),
            data=data,
            settings=settings or (),
            out=out,
            workers=workers,
            plugins=plugins or (),
        )
    )


@app.command()
def detect(
    model: Annotated[Path, Argument(help="A model's folder, or a run's.")],
    images: Annotated[list[Path], Argument(help="Images, or folders of them.")],
    min_score: Annotated[float | None, Option(help="Leave out lower scores; try 0.")] = None,
    draw: Annotated[Path | None, Option(help="Also draw the boxes, into this folder.")] = None,
    workers: Workers = None,
    plugins: Plugins = None,
) -> None:
    """Find objects in images, and print a line of JSON for each."""
    from mkframe.detection.drawing import Drawings
    from mkframe.evaluation.detection_files import json_line

    detector, failed = mkframe.load(model, plugins or ()), False
    drawings = Drawings(draw, detector.classes) if draw else None
    for path, found in detector.detect_files(images, min_score, workers):
        if isinstance(found, Exception):
            print(f"Error: {found}", file=sys.stderr)
            failed = True
            continue
        sys.stdout.writelines(f"{json_line(path, *detection)}\n" for detection in found)
        if drawings:
            drawings.add(path, found)
    raise typer.Exit(int(failed))


@app.command()
def evaluate(
    data: Annotated[Path, Argument(help="The data set's folder.")],
    detections: Annotated[Path, Argument(help="A model, VOC result files or JSON lines.")],
    split: Annotated[str | None, Option(help="[default: the test split]")] = None,
    metric: Annotated[str | None, Option(help="11-point or area. [default: the data's]")] = None,
    as_json: Json = False,
    workers: Workers = None,
    plugins: Plugins = None,
) -> None:
    """Score a model, or anyone's detections."""
    scores = mkframe.evaluate(
        data, detections, split=split, metric=metric, workers=workers, plugins=plugins or ()
    )
    if as_json:
        print(json.dumps(scores.plain()))
    else:
        from mkframe.cli.printing import print_table
        from mkframe.report.tables import ap_table

        print_table(ap_table(scores))


@app.command()
def list_plugins(as_json: Json = False, plugins: Plugins = None) -> None:
    """Show the components that recipes can name."""
    listing = mkframe.list_plugins(plugins or ())
    if as_json:
        print(json.dumps(listing, default=lambda value: getattr(value, "name", str(value))))
    else:
        from mkframe.cli.printing import print_plugins

        print_plugins(listing)


class _CurrentStderr(logging.Handler):
    """A progress bar redirects standard error while it shows, so that lines appear above it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # tasks are the unit of parallel work
    gc.set_threshold(100_000)  # imports and annotations make many objects, and few cycles
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a class may not suit the terminal
    log = logging.getLogger("mkframe")
    log.setLevel(logging.INFO)
    log.addHandler(_CurrentStderr())
    try:
        app()
    except (mkframe.MkframeError, OSError) as error:
        if os.environ.get("MKFRAME_TRACEBACK"):
            raise
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: out of memory. Run again with fewer --workers or a lower training.memory.")
    except SystemExit as stop:
        if stop.code == 130:
            print(
                "Stopped. Finished training is kept: the same command continues.", file=sys.stderr
            )
        raise
    finally:
        gc.freeze()  # spares the search for cycles at exit
