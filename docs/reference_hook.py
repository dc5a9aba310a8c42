"""Fills in the pages that are generated: the README as the first page, and the references."""

import json
import re
from pathlib import Path

from mkdocs.structure.files import File

import mkframe

MODULES = (
    *("mkframe", "mkframe.errors", "mkframe.estimators", "mkframe.api", "mkframe.testing"),
    *("mkframe.ops", "mkframe.learning", "mkframe.data", "mkframe.evaluation", "mkframe.runtime"),
)


def on_files(files, config):
    readme = (Path(config.config_file_path).parent / "README.md").read_text("utf-8")
    readme = re.sub(r"\[([^]]+)\]\(LICENSE\)", r"\1", readme.replace("](docs/", "]("))
    files.append(File.generated(config, "index.md", content=readme))
    files.append(File.generated(config, "reference.md", content=reference()))
    modules = [f"::: {module}" for module in MODULES]
    files.append(
        File.generated(config, "python.md", content="\n\n".join(["# Python API", *modules]))
    )
    return files


def on_page_markdown(markdown, **_):
    """A file's name on a fence becomes a caption, since plain MkDocs has no titles there."""
    return re.sub(r'(?m)^```(\w+) title="(.+)"$', r"`\2`:\n\n```\1", markdown)


def reference():
    lines, kind = ["# Components and their options"], None
    for component in mkframe.list_plugins()["components"]:
        if component["kind"] != kind:
            kind = component["kind"]
            lines += ["", f"## {kind.title()}s"]
        lines += ["", f"### {component['name']}", "", component["summary"], ""]
        lines += ["| Option | Default | Meaning |", "|---|---|---|"]
        for name, option in component["options"].items():
            meaning = option["description"].replace("|", "\\|")
            lines.append(f"| `{name}` | `{json.dumps(option['default'])}` | {meaning} |")
    return "\n".join(lines)
