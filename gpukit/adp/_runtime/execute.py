"""Runs compiled kernels in chunks, on threads or cards. Inputs that overflow are run again in a wider number type."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit._errors import InputError
from gpukit.adp._backends import cpu
from gpukit.adp._backends.thread_group import CAPACITIES
from gpukit.adp._check.rules import RuleSet
from gpukit.adp._codegen.kernel import JOB_FIELDS
from gpukit.adp._codegen.task import KernelSpec, Launch, Output, footprint
from gpukit.adp._ir.statements import INT32
from gpukit.adp._language import inputs
from gpukit.adp._language.annotations import encode_annotations
from gpukit.adp._language.subwords import MAX_LENGTH
from gpukit.adp._passes.number_types import Linear, Modular, decode, ladder
from gpukit.adp._passes.outside import Outside
from gpukit.adp._passes.table_design import Plan
from gpukit.device.choice import use_gpu
from gpukit.device.threads import map_threads, thread_count

MAX_TABLE_BYTES = 8 << 30  # of one input, at 4 bytes a cell
_MAX_ENTRIES = 1 << 30  # of one table: indices have 32 bits
_NARROW_BAND = 400  # 16 bits are tried first up to this size; scores of longer inputs seldom fit
# Inputs up to each of these lengths share a launch.
_CLASSES = np.array([*(size - 1 for size in CAPACITIES), _NARROW_BAND, *(1 << power for power in range(10, 26))])
_THREADS_PER_CORE = 50  # of a GPU, at equal speed; a rough guess
_CANDIDATES_PER_SECOND = 6e8  # of one core, by the measure of `Plan.work`
_SAMPLE = 20_000  # inputs that stand for all when the device is chosen
_CHUNK_SECONDS = 0.02
_CHUNK_LETTERS = 1 << 21
_CHUNK_ENTRIES = 30_000_000  # of posteriors or annotations; pinned memory is rounded up to a power of two

_work = functools.lru_cache(maxsize=4096)(Plan.work)

Posteriors = dict[str, NDArray[np.float64]]
Start = Callable[[KernelSpec, Launch], Callable[[], Output]]  # queues a launch; the result waits for it


@dataclass(frozen=True)
class Request:
    plan: Plan
    lengths: NDArray[np.int64]  # a row for each job, a column for each track
    texts: Callable[[int, int], Sequence[inputs.Text]]  # of a range of jobs, track after track
    written: RuleSet | None = None
    traces: bool = False
    sizes: tuple[int, int] = (0, 2 * MAX_LENGTH)  # of windows
    windows: NDArray[np.int64] | None = None  # how many start in each job
    limit: float | None = None  # for a search: the worst score that is wanted, negated for a maximum
    structures: Sequence[str] | None = None  # that the candidates must have
    outside: Outside | None = None


class Chunk(NamedTuple):
    """The results of the jobs from `first` on."""

    first: int
    scores: list[NDArray[Any]]  # by component, with a row for each job; of a search, each hit's job, start, score, size
    structures: list[str]
    last: tuple[KernelSpec, Launch, Output]
    posteriors: list[Posteriors]


def execute(request: Request, device: str, threads: int | None) -> Iterator[Chunk]:
    lengths, band = request.lengths, request.sizes[1]
    _check_size(request)
    most = int(lengths.max(initial=0))
    known = [1 << power for power in range(max(most, 1).bit_length() + 1)]
    work = [_work(request.plan, min(size, band)) * max(2 * size / band - 1, 1) + 50 * size for size in known]

    def seconds(longest: Any) -> Any:
        return np.interp(longest, known, work) * (3 if request.outside else 1) / _CANDIDATES_PER_SECOND

    step, slowest = len(lengths) // _SAMPLE + 1, seconds(most) if len(lengths) else 0
    gain = max(step * seconds(lengths[::step].max(axis=1)).sum() / thread_count(threads), slowest)
    if request.plan.is_serial():
        gain -= _THREADS_PER_CORE * slowest
    on_gpu = use_gpu(device, f"Grammar {request.plan.rules.name}", gain)
    load: Any = functools.reduce(np.add, lengths.T, 1.0)
    load /= _CHUNK_LETTERS
    if not on_gpu:
        load += seconds(lengths.max(axis=1)) / _CHUNK_SECONDS
    if request.outside:
        load += request.outside.entries(lengths) / _CHUNK_ENTRIES
    for column in request.plan.rules.annotations:
        load += column.of_pieces * (lengths[:, column.track] + 1.0) ** 2 / _CHUNK_ENTRIES
    np.cumsum(np.minimum(load, 1, out=load), out=load)
    cuts = np.searchsorted(load, np.arange(1, load[-1:].sum())) + 1
    bounds = sorted({0, *cuts.tolist(), len(load)})
    prepared = (_Work(request, *span) for span in itertools.pairwise(bounds))
    if not on_gpu:
        return map_threads(lambda item: item.start(_on_cpu).wait().chunk(), prepared, threads)
    return _on_cards(prepared, threads)


def _on_cpu(task: KernelSpec, launch: Launch) -> Callable[[], Output]:
    return functools.partial(cpu.run, task, launch)


def _on_cards(prepared: Iterator["_Work"], threads: int | None) -> Iterator[Chunk]:
    """Keep the cards busy: while a stream works on one chunk, the next is encoded and the previous one is returned."""
    from gpukit.adp._runtime import gpu

    queues, running, done = gpu.queues(threads), list[_Work](), list[_Work]()
    for work, queue in zip(prepared, itertools.cycle(queues)):
        if len(running) == len(queues):
            done.append(running.pop(0).wait())
        running.append(work.start(queue))
        if len(done) > 1:  # the last one's posteriors may still be on their way
            yield done.pop(0).chunk()
    for work in [*done, *(work.wait() for work in running)]:
        yield work.chunk()


def _check_size(request: Request) -> None:
    if not request.lengths.size:
        return
    worst = int((request.lengths if request.plan.rules.tracks == 1 else (request.lengths + 1).prod(axis=1)).argmax())
    lengths = [*request.lengths[worst].tolist(), 0][:2]
    band = min(sum(lengths), request.sizes[1])
    launch = Launch(np.empty(0, np.uint8), np.empty(0, np.int32), lengths[0], lengths[1], band)
    task = KernelSpec(
        request.plan, ladder(request.plan.rules, narrow=False)[0], request.written, outside=request.outside
    )
    area = footprint(task)
    if (
        request.lengths.max() > MAX_LENGTH
        or any(
            launch.value(region.rows()) * launch.value(region.pitch) > _MAX_ENTRIES for region in area.regions.values()
        )
        or launch.value(area.size) > MAX_TABLE_BYTES
        or (request.outside and request.outside.entries(request.lengths).max() > _MAX_ENTRIES)
    ):
        shown = " and ".join(f"{length:,}" for length in request.lengths[worst].tolist())
        raise InputError(
            f"Sequence {worst + 1:,}, of {shown} letters, is too long for the grammar {request.plan.rules.name!r}: "
            f"the limits are {MAX_LENGTH:,} letters, {MAX_TABLE_BYTES >> 30} GiB of tables and {_MAX_ENTRIES:,} cells "
            "in one. Cut it into windows, or bound the sizes of the rules; `tables()` shows what is kept."
        )


class _Work:
    """The state of one chunk between its launch and its results."""

    def __init__(self, request: Request, first: int, stop: int) -> None:
        self.request, self.first, self.choices = request, first, request.plan.rules.choices
        lengths, tracks = request.lengths[first:stop], request.plan.rules.tracks
        numbers = np.repeat(np.arange(first, stop), tracks)
        texts, annotations = request.texts(first, stop), request.plan.rules.annotations
        self.tape = inputs.encode(texts, request.plan.rules.alphabet, numbers)  # type: ignore[arg-type]
        self.annotations = encode_annotations(texts, annotations, tracks, first) if annotations else None
        self.jobs = np.zeros((stop - first, JOB_FIELDS), np.int32)
        self.jobs[:, : 2 * tracks : 2] = inputs.starts_of(lengths.ravel()).reshape(lengths.shape)
        self.jobs[:, 1 : 2 * tracks : 2] = lengths
        if request.windows is not None:
            self.jobs[:, 3] = request.windows[first:stop]
        self.classes = np.searchsorted(_CLASSES, lengths.sum(axis=1))
        self.required = None
        if request.structures is not None:
            self.required = inputs.required_marks(request.structures[first * tracks : stop * tracks])
        self.running: list[tuple[NDArray[np.intp], KernelSpec, Launch, Callable[[], Output]]] = []
        self.finished: list[tuple[NDArray[np.intp], KernelSpec, Launch, Output]] = []

    def start(self, start: Start) -> "_Work":
        self.queue = start
        for kind in np.flatnonzero(np.bincount(self.classes)):
            self._launch(np.flatnonzero(self.classes == kind), None)
        return self

    def _launch(self, rows: NDArray[np.intp], failed: KernelSpec | None) -> None:
        request, jobs = self.request, self.jobs[rows]
        longest, fourth = int(jobs[:, 1].max()), int(jobs[:, 3].max())
        second, width = (0, fourth) if request.plan.windowed else (fourth, 1)
        band = min(longest + second, request.sizes[1])
        launch = Launch(
            self.tape,
            jobs,
            longest,
            second,
            band,
            request.sizes[0],
            width,
            limit=request.limit,
            required=self.required,
            annotations=self.annotations,
        )
        rungs = ladder(request.plan.rules, narrow=failed is not None or band <= _NARROW_BAND)
        if failed and failed.numbers == rungs[-1]:
            raise InputError(
                f"Sequence {self.first + rows[0] + 1:,}: a score of the grammar {request.plan.rules.name!r} is beyond "
                "2**53, or a measure beyond 2**24. Use smaller weights, or floats."
            )
        numbers = rungs[rungs.index(failed.numbers) + 1 if failed else 0]
        task = KernelSpec(request.plan, numbers, request.written, request.traces, request.outside)
        self.running.append((rows, task, launch, self.queue(task, launch)))

    def wait(self) -> "_Work":
        for rows, task, launch, result in self.running:
            output = result()
            if output.flags.any():
                self._launch(rows[output.flags != 0], task)
            self.finished.append((rows, task, launch, output))
        return self

    def chunk(self) -> Chunk:
        marks = functools.reduce(np.bitwise_or, (output.marks for *_, output in self.finished))
        structures = inputs.split_marks(marks) if self.request.traces else []
        if (self.request.written and not self.request.traces) or self.request.outside:  # no scores are wanted
            scores = []
        else:
            scores = self._scores() if self.request.limit is None else self._hits()
        return Chunk(self.first, scores, structures, self.finished[-1][1:], self._posteriors())

    def _posteriors(self) -> list[Posteriors]:
        """Views of each launch's one array."""
        if not (outside := self.request.outside):
            return []
        found: list[Posteriors] = [{} for _ in self.jobs]
        layouts = functools.cache(functools.partial(_layout, outside))
        for rows, _, _, output in self.finished:
            assert output.posteriors is not None
            for copy in output.copies:
                copy.result()
            # Neighbours of equal lengths are cut apart by NumPy: a GPU makes them faster than Python can slice them.
            lengths, at = self.request.lengths[self.first + rows], 0
            bounds = [*np.flatnonzero(np.diff(lengths, axis=0, prepend=-1).any(axis=1)).tolist(), len(rows)]
            own, keys = [found[row] for row in rows.tolist()], lengths[bounds[:-1]].tolist()
            for (first, stop), key in zip(itertools.pairwise(bounds), keys, strict=True):
                count, (size, parts) = stop - first, layouts(*key)
                block = output.posteriors[at : (at := at + count * size)].reshape(count, size)
                for name, columns, shape in parts:
                    arrays = block[:, columns].reshape(count, *shape)
                    for number in range(count):
                        own[first + number][name] = arrays[number, ...]
        return found

    def _scores(self) -> list[NDArray[Any]]:
        """Later launches overwrite the rows that were flagged."""
        shape = len(self.jobs), max(launch.width for _, _, launch, _ in self.finished)
        scores = [np.empty(shape, object if choice == "count" else float) for choice in self.choices]
        for rows, task, launch, output in self.finished:
            columns = zip(self.choices, task.numbers, output.scores, strict=True)
            found = [self._counts(task, launch, output) if kind[0] == "count" else decode(*kind) for kind in columns]
            if len(self.finished) == 1:
                return found
            for target, values in zip(scores, found, strict=True):
                target[rows, : launch.width] = values
        return scores

    def _hits(self) -> list[NDArray[Any]]:
        parts = []
        for rows, task, _, output in self.finished:
            jobs, starts, raw, sizes = (column[output.flags[output.scores[0]] == 0] for column in output.scores)
            parts.append((self.first + rows[jobs], starts, decode(self.choices[0], task.numbers[0], raw), sizes))
        columns = list(map(np.concatenate, zip(*parts, strict=True)))
        order = np.lexsort(columns[1::-1])
        return [column[order] for column in columns]

    def _counts(self, task: KernelSpec, launch: Launch, output: Output) -> NDArray[Any]:
        """Floats are exact up to 2**53. A larger count is put together from its remainders modulo enough primes."""
        raw = np.where(output.flags[:, None], 0, output.scores[-1])
        if isinstance(task.numbers[-1], Linear):
            return raw.astype(np.int64).astype(object)
        modular, counts, product = (
            KernelSpec(task.plan, (*task.numbers[:-1], Modular())),
            np.zeros(raw.shape, object),
            1,
        )
        for prime in _primes():
            if math.log2(product) > raw.max() + 2:
                break
            remainders = self.queue(modular, replace(launch, modulus=prime))().scores[-1].astype(object)
            counts += (remainders - counts) * pow(product, -1, prime) % prime * product
            product *= prime
        return counts


def _layout(outside: Outside, *lengths: int) -> tuple[int, list[tuple[str, slice, list[int]]]]:
    """The entries of one job's posteriors, and each rule's place and shape among them."""
    size, parts = 0, []
    for name in outside.wanted:
        shape = outside.extents(name, lengths)
        parts.append((name, slice(size, size := size + math.prod(shape)), shape))
    return size, parts


def _primes() -> Iterator[int]:
    divisors = np.arange(3, math.isqrt(INT32) + 1, 2)
    return (number for number in range(INT32, INT32 // 2, -2) if (number % divisors).all())
