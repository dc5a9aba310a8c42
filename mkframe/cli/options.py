"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

Recipe = Annotated[str, Argument(help="A recipe's path, or the name of an installed one.")]
RecipeOption = Annotated[str, Option(help="A recipe's path, or the name of an installed one.")]
Data = Annotated[Path, Argument(help="A data set: a folder, a COCO .json, a data.yaml or a .csv.")]
OtherData = Annotated[Path | None, Option(help="A data set to use in place of the recipe's.")]
DataFormat = Annotated[
    str | None, Option(metavar="NAME", help="The format to read, if the folder holds several.")
]
Split = Annotated[str | None, Option(metavar="NAME", help="[default: the test split]")]
Rename = Annotated[
    list[str] | None,
    Option(metavar="OLD=NEW", help="Rename or merge a class. With nothing after =, ignore it."),
]
Detections = Annotated[Path, Argument(help="VOC or YOLO files, COCO results, JSON lines or CSV.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change the recipe: classes=[car], channels-=ssim."),
]
Out = Annotated[Path | None, Option(help="The folder for the results. [default: under runs/]")]
Scale = Annotated[
    str,
    Option(
        metavar="auto|fit|native|FACTOR",
        help="For large images. fit: the same scene in more pixels. native: a wider scene at the "
        "training images' resolution. FACTOR: what resizes them to that resolution.",
    ),
]
Workers = Annotated[int | None, Option(min=1, help="Processes to work in. [default: all cores]")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on a Dask cluster, in place of --workers.")
]
Plugins = Annotated[
    list[Path] | None,
    Option("--plugin", metavar="FILE.py", exists=True, dir_okay=False, help="Load a local plugin."),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def renaming(pairs: list[str] | None) -> dict[str, str | None]:
    names: dict[str, str | None] = {}
    for pair in pairs or ():
        old, equals, new = pair.rpartition("=")
        if not equals or not old.strip():
            raise typer.BadParameter(f"'{pair}' is not OLD=NEW.", param_hint="--rename")
        names[old] = new.strip() or None
    return names
