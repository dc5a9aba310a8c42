"""The commands. Each imports its work when it is called, so that `--help` is instant."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import mkframe
from mkframe.cli import options as o
from mkframe.cli import printing

_STYLE: dict[str, Any] = {"no_args_is_help": True, "rich_markup_mode": None}
app = typer.Typer(
    help="Multiple-kernel object detection.",
    add_completion=False,
    pretty_exceptions_enable=False,
    **_STYLE,
)
rescore = typer.Typer(help="Rescore any detector's detections from their context.", **_STYLE)
app.add_typer(rescore, name="rescore")


@app.command()
def train(
    data: o.Data,
    out: Annotated[Path | None, Option(help="The model's folder. [default: under runs/]")] = None,
    recipe: Annotated[
        str | None,
        Option(help="A recipe's path or name. [default: the one a plugin offers, or default]"),
    ] = None,
    partial: Annotated[
        bool, Option("--partial", help="Not every object in DATA has a box.")
    ] = False,
    settings: o.Settings = None,
    rename: o.Rename = None,
    data_format: o.DataFormat = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    plugins: o.Plugins = None,
) -> None:
    """Train a detector on your own labelled images."""
    done = mkframe.train(
        data,
        out,
        recipe=recipe,
        partial=partial,
        settings=settings or (),
        data_format=data_format,
        rename=o.renaming(rename),
        workers=scheduler or workers,
        plugins=plugins or (),
    )
    printing.print_run(done)


@app.command()
def detect(
    model: Annotated[Path, Argument(help="A model's folder, or a run's.")],
    images: Annotated[list[Path], Argument(help="Images, stacks, videos, or folders of them.")],
    min_score: Annotated[
        float | None, Option(help="Leave out lower scores. [default: each class's threshold]")
    ] = None,
    scale: o.Scale = "auto",
    output_format: Annotated[
        str, Option("--format", help="jsonl, coco, voc, csv, counts or geojson.")
    ] = "jsonl",
    out: Annotated[
        Path | None, Option(help="A file in place of standard output; for voc, the folder.")
    ] = None,
    data: Annotated[Path | None, Option(help="The data set whose ids COCO results take.")] = None,
    draw: Annotated[Path | None, Option(help="Also draw the boxes, into this folder.")] = None,
    draw_style: Annotated[
        str, Option(help="captions, boxes or dots; auto chooses by the density.")
    ] = "auto",
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    plugins: o.Plugins = None,
) -> None:
    """Find objects in images of any size, and in video."""
    failures = mkframe.detect(
        model,
        images,
        min_score=min_score,
        scale=scale,
        output_format=output_format,
        out=out,
        data=data,
        draw=draw,
        draw_style=draw_style,
        workers=scheduler or workers,
        plugins=plugins or (),
    )
    raise typer.Exit(1 if failures else 0)


@app.command()
def evaluate(
    data: o.Data,
    detections: Annotated[Path, Argument(help="A model, or detections in any of its formats.")],
    split: o.Split = None,
    metric: Annotated[
        str | None, Option(help="11-point, area or coco. [default: the data's]")
    ] = None,
    scale: o.Scale = "auto",
    as_json: o.Json = False,
    rename: o.Rename = None,
    data_format: o.DataFormat = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    plugins: o.Plugins = None,
) -> None:
    """Score a model, or anyone's detections."""
    scores = mkframe.evaluate(
        data,
        detections,
        split=split,
        metric=metric,
        scale=scale,
        data_format=data_format,
        rename=o.renaming(rename),
        workers=scheduler or workers,
        plugins=plugins or (),
    )
    print(json.dumps(scores.plain())) if as_json else printing.print_scores(scores)


@app.command()
def check_data(
    data: o.Data,
    as_json: o.Json = False,
    rename: o.Rename = None,
    data_format: o.DataFormat = None,
    plugins: o.Plugins = None,
) -> None:
    """Show what a data set holds, and all that is amiss with it."""
    found = mkframe.check_data(
        data, data_format=data_format, rename=o.renaming(rename), plugins=plugins or ()
    )
    print(json.dumps(found)) if as_json else printing.print_data(found)
    raise typer.Exit(1 if found["refusals"] else 0)


@app.command()
def run(
    recipe: o.Recipe,
    data: o.OtherData = None,
    settings: o.Settings = None,
    out: o.Out = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    plugins: o.Plugins = None,
) -> None:
    """Run a recipe: train, detect, evaluate and report."""
    done = mkframe.run(
        recipe,
        data=data,
        settings=settings or (),
        out=out,
        workers=scheduler or workers,
        plugins=plugins or (),
    )
    printing.print_run(done)


@app.command()
def ablate(
    recipe: o.Recipe,
    vary: Annotated[
        list[str] | None,
        Option(metavar="KEY=A,B,C", help="Values to compare. [default: the recipe's variants]"),
    ] = None,
    data: o.OtherData = None,
    settings: o.Settings = None,
    out: o.Out = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    plugins: o.Plugins = None,
) -> None:
    """Run variants of a recipe, and compare them."""
    done = mkframe.ablate(
        recipe,
        vary or (),
        data=data,
        settings=settings or (),
        out=out,
        workers=scheduler or workers,
        plugins=plugins or (),
    )
    printing.print_ablation(done)


@rescore.command()
def fit(
    data: o.Data,
    detections: o.Detections,
    out: Annotated[Path, Option(help="The model's folder.")],
    split: o.Split = None,
    recipe: o.RecipeOption = "rescore",
    settings: o.Settings = None,
    data_format: o.DataFormat = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    plugins: o.Plugins = None,
) -> None:
    """Learn from detections in annotated images that the detector was not trained on."""
    mkframe.rescore_fit(
        data,
        detections,
        out,
        split=split,
        recipe=recipe,
        settings=settings or (),
        data_format=data_format,
        workers=scheduler or workers,
        plugins=plugins or (),
    )
    print(f"The model is in {out}")


@rescore.command()
def apply(
    model: Annotated[Path, Argument(help="A model from `rescore fit`.")],
    data: o.Data,
    detections: o.Detections,
    out: Annotated[Path, Option(help="The file to write; for VOC files, the folder.")],
    split: o.Split = None,
    data_format: o.DataFormat = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    plugins: o.Plugins = None,
) -> None:
    """Write detections again with new scores, in the same format and with the same ids."""
    mkframe.rescore_apply(
        model,
        data,
        detections,
        out,
        split=split,
        data_format=data_format,
        workers=scheduler or workers,
        plugins=plugins or (),
    )
    print(f"The rescored detections are in {out}")


@app.command()
def list_plugins(as_json: o.Json = False, plugins: o.Plugins = None) -> None:
    """Show the components that recipes can name."""
    listing = mkframe.list_plugins(plugins or ())
    print(json.dumps(listing)) if as_json else printing.print_plugins(listing)


@app.command()
def new_plugin(
    name: Annotated[str, Argument(help="The channel's name, such as my-edges.")],
    out: Annotated[Path | None, Option(help="A new folder. [default: mkframe-NAME]")] = None,
) -> None:
    """Write a package with one feature channel, to start from."""
    folder = mkframe.new_plugin(name, out)
    print(f'The plugin is in {folder}. There, run: pip install -e ".[test]" && pytest')


@app.command()
def cache(
    prune: Annotated[
        float | None,
        Option(metavar="GB", min=0, help="Remove what was used longest ago, down to this size."),
    ] = None,
    clear: Annotated[bool, Option("--clear", help="The same as --prune 0.")] = False,
) -> None:
    """Show the size of the cache of finished work, or prune it."""
    size = mkframe.cache(0 if clear else prune)
    print(
        f"{size.folder} holds {size.gigabytes:.2f} GB in {size.entries:,} entries. "
        f"A run that ends prunes it to {size.bound:g} GB (MKFRAME_CACHE_GB)."
    )
