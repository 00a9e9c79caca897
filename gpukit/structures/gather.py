"""One table from the folded shards of a sample."""

from collections.abc import Sequence
from pathlib import Path

from gpukit.device.garbage import without_collections
from gpukit.formats.files.atomic import open_output
from gpukit.structures.table import StructureRow
from gpukit.sv.output.summary import load_summary

_SOURCE = StructureRow._fields.index("source")


@without_collections()
def gather_structures(tables: Sequence[Path], own_summary: Path, summary: Path, path: Path) -> None:
    """Shards have the sample's own names of events, so a new sample refolds nothing. The table has the cohort's."""
    events = zip(load_summary(own_summary).events, load_summary(summary).events, strict=True)
    names = {own.name.encode(): shared.name.encode() for own, shared in events}
    with open_output(path) as file:
        file.write("\t".join(StructureRow._fields).encode() + b"\n")
        for table in tables:
            for line in table.read_bytes().splitlines(keepends=True)[1:]:
                cells = line.split(b"\t")
                cells[_SOURCE] = names.get(cells[_SOURCE], cells[_SOURCE])
                file.write(b"\t".join(cells))
