"""The commands that make labels, and the one that serves a model."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import mkframe
from mkframe.cli import options as o

app = typer.Typer()

Model = Annotated[Path, Argument(help="A model's folder, or a run's.")]
Format = Annotated[str, Option("--format", help="yolo, voc, coco or labelme.")]
NewFolder = Annotated[Path, Option(help="A new or empty folder for the data set.")]


@app.command()
def label(
    folder: Annotated[Path, Argument(help="A folder of images, with or without labels.")],
    recipe: Annotated[
        str | None, Option(help="A recipe's path or name. [default: as for train]")
    ] = None,
    settings: o.Settings = None,
    port: Annotated[int | None, Option(min=0, max=65535, help="[default: 8765, if free]")] = None,
    out: Annotated[
        Path | None, Option(help="The folder to save the model in. [default: under runs/]")
    ] = None,
    browser: Annotated[bool, Option(help="Open the page in the browser.")] = True,
    data_format: o.DataFormat = None,
    workers: o.Workers = None,
    plugins: o.Plugins = None,
) -> None:
    """Label images in the browser, while a model learns from them."""
    mkframe.label(
        folder,
        recipe=recipe,
        settings=settings or (),
        port=port,
        out=out,
        browser=browser,
        data_format=data_format,
        workers=workers,
        plugins=plugins or (),
    )


@app.command()
def prelabel(
    model: Model,
    images: Annotated[list[Path], Argument(help="Images, or folders of them.")],
    output_format: Format,
    out: NewFolder,
    pick: Annotated[
        int | None, Option(metavar="N", min=1, help="Only the N images most worth labelling.")
    ] = None,
    min_score: Annotated[
        float | None, Option(help="Leave out lower scores. [default: each class's threshold]")
    ] = None,
    scale: o.Scale = "auto",
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    plugins: o.Plugins = None,
) -> None:
    """Write a model's detections as a data set, to correct in a labelling tool."""
    done = mkframe.prelabel(
        model,
        images,
        out,
        output_format=output_format,
        pick=pick,
        min_score=min_score,
        scale=scale,
        workers=scheduler or workers,
        plugins=plugins or (),
    )
    print(f"{len(done.images)} images and their boxes are in {out}")
    raise typer.Exit(1 if done.failures else 0)


@app.command()
def convert(
    data: o.Data,
    output_format: Format,
    out: NewFolder,
    rename: o.Rename = None,
    data_format: o.DataFormat = None,
    plugins: o.Plugins = None,
) -> None:
    """Write a data set in another format."""
    sizes = mkframe.convert(
        data,
        out,
        output_format=output_format,
        data_format=data_format,
        rename=o.renaming(rename),
        plugins=plugins or (),
    )
    print(f"The data set is in {out}: {', '.join(f'{n} {x} images' for x, n in sizes.items())}")


@app.command()
def serve(
    model: Model,
    host: Annotated[str, Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any that is free.")] = 8000,
    max_megabytes: Annotated[float, Option(min=0, help="The largest request to take.")] = 100,
    scale: o.Scale = "auto",
    workers: o.Workers = None,
    plugins: o.Plugins = None,
) -> None:
    """Answer uploaded images with their detections, over HTTP."""
    mkframe.serve(
        model,
        host=host,
        port=port,
        max_megabytes=max_megabytes,
        scale=scale,
        workers=workers,
        plugins=plugins or (),
    )
