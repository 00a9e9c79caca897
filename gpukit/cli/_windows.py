"""`gpukit windows`: a table of statistics in windows along each contig."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer

from gpukit._errors import InputError
from gpukit.cli._counting import CountOption, ExcludeFlagsOption, IncludeFlagsOption, MinMapqOption, ReferenceOption
from gpukit.cli._options import Device, DeviceOption, OutputOption, ThreadsOption, progress
from gpukit.reads._counting import Counting

_ROWS = 1 << 15  # that a thread turns into text at a time


def run(
    path: Annotated[Path, typer.Argument(metavar="ALN_OR_TRACK", help="Sorted BAM, CRAM or SAM; bedGraph or bigWig.")],
    size: Annotated[int, typer.Option(help="Bases in a window.")] = 200,
    step: Annotated[int | None, typer.Option(help="Bases from one start to the next.", show_default="the size")] = None,
    stat: Annotated[
        list[str] | None,
        typer.Option(
            help="Any of sum, mean, var, std, min, max, median, mode, quantile:Q, above:THRESHOLD and histogram, "
            "with commas between.",
            show_default="mean",
        ),
    ] = None,
    bins: Annotated[str | None, typer.Option(help="The edges of the histogram's bins, such as 0,1,10,inf.")] = None,
    reference: ReferenceOption = None,
    count: CountOption = Counting.mode,
    min_mapq: MinMapqOption = Counting.min_mapq,
    exclude_flags: ExcludeFlagsOption = Counting.exclude_flags,
    include_flags: IncludeFlagsOption = Counting.include_flags,
    device: DeviceOption = Device.auto,
    threads: ThreadsOption = None,
    output: OutputOption = None,
) -> None:
    """Statistics of depth, or of a track's values, in sliding windows. Each contig's last window is clipped."""
    from gpukit.device._threads import map_threads
    from gpukit.formats._atomic import open_output
    from gpukit.formats._rows import format_rows
    from gpukit.reads._signal import open_signal
    from gpukit.windows import rolling_stream

    names = list(dict.fromkeys(name.lower() for name in _listed(stat or ["mean"])))
    edges = None if bins is None else _listed([bins])
    with open_signal(path, reference, threads, Counting(count, min_mapq, exclude_flags, include_flags)) as signal:
        contigs = signal.contigs
        with open_output(output) as file, progress("Windows", contigs.size) as advance:

            def values() -> Iterator[Any]:
                for chunk in signal.chunks:
                    yield chunk.values
                    advance(len(chunk.values))

            batches = rolling_stream(
                values(),
                size,
                size if step is None else step,
                names,
                device,
                offsets=contigs.offsets,
                clip=True,
                bins=None if edges is None else _numbers(edges),
                threads=threads,
            )
            file.write(_header(names, edges or []))
            parts = _parts(batches)
            file.writelines(map_threads(lambda part: format_rows(contigs, *part[:3], part[3:]), parts, threads))


def _listed(texts: list[str]) -> list[str]:
    return [word for text in texts for word in text.replace(",", " ").split()]


def _numbers(edges: list[str]) -> list[float]:
    try:
        return list(map(float, edges))
    except ValueError:
        raise InputError(f"--bins must be numbers with commas between, not {','.join(edges)!r}.") from None


def _header(names: list[str], edges: list[str]) -> bytes:
    titles = ["contig", "start", "end"]
    for name in names:
        titles += [f"histogram:{low}:{high}" for low, high in pairwise(edges)] if name == "histogram" else [name]
    return ("\t".join(titles) + "\n").encode()


def _parts(batches: Iterable[tuple[Any, dict[str, Any]]]) -> Iterator[list[Any]]:
    """All columns of a few rows at a time."""
    for bounds, results in batches:
        columns = [*bounds, *(column for result in results.values() for column in result.reshape(len(result), -1).T)]
        for first in range(0, len(bounds.start), _ROWS):
            yield [column[first : first + _ROWS] for column in columns]
