"""One self-contained HTML file, from a template, the styles, the scripts and their data."""

import base64
import json
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from gpukit.device.clock import timed
from gpukit.device.processes import map_processes
from gpukit.device.threads import slices_of
from gpukit.formats.files.atomic import open_output
from gpukit.report import wording

_BLOCK = 20  # items that are packed together

_FOLDER = Path(__file__).parent
_STYLES = ("page", "controls", "summaries", "tables", "plots", "sequences", "reads", "narrow", "print")
_JSON: dict[str, Any] = {"separators": (",", ":"), "ensure_ascii": False, "allow_nan": False}


@timed("writing the page")
def write_page(name: str, path: Path, data: Mapping[str, Any], details: Sequence[str] = (), **context: Any) -> None:
    """Fill templates/NAME.html with `context`; scripts/NAME.js then runs on `data`. `details` is from `pack`."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = _JSON
    page = templates.get_template(f"{name}.html").render(
        context,
        say=wording,
        annotated=data["annotated"],
        styles=Markup("\n".join((_FOLDER / f"styles/{sheet}.css").read_text("utf-8") for sheet in _STYLES)),
        imports={script.stem: _data_url(script) for script in sorted(_FOLDER.glob("scripts/**/*.js"))},
        script=name,
        data={**data, "kinds": wording.KINDS, "blockSize": _BLOCK},
        details=details,
    )
    with open_output(path) as file:
        file.write(page.encode())


@timed("packing the details")
def pack(makers: Sequence[Callable[[], Any]], threads: int | None) -> list[str]:
    """The makers' results as compressed blocks of JSON. The page inflates only those that the reader opens."""

    def block(part: slice) -> str:
        text = json.dumps([make() for make in makers[part]], **_JSON)
        return base64.b64encode(zlib.compress(text.encode(), 4)).decode()

    return map_processes(block, slices_of(len(makers), _BLOCK), threads)


def _data_url(script: Path) -> str:
    """Through an import map of these, the scripts stay modules that import each other by name."""
    return "data:text/javascript;charset=utf-8;base64," + base64.b64encode(script.read_bytes()).decode()
