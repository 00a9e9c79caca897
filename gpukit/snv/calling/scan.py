"""One pass over a sample's alignments: its first reads teach the error model, and all regions are then called."""

import functools
import itertools
import queue
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit._errors import InputError
from gpukit.device.buffers import Buffers
from gpukit.device.choice import use_gpu
from gpukit.device.clock import timed
from gpukit.device.jit import jit
from gpukit.device.threads import batches_of, map_threads, thread_count
from gpukit.device.twin.launch import Card, Processor
from gpukit.device.workers import Worker, gpu_workers
from gpukit.genome.contigs import some_names
from gpukit.genome.ragged import Int64s
from gpukit.reads.bam.reader import open_alignments
from gpukit.reads.bam.records import Column, Records
from gpukit.reads.batch.flags import DUPLICATE, SECONDARY, SUPPLEMENTARY, UNMAPPED
from gpukit.reads.mapping.habits import LOWEST_MAPQ, Habit, are_unsure, read_habits
from gpukit.reads.mapping.technology import LONGEST_SHORT_READ, are_long
from gpukit.snv.calling.errors import count_errors, fit_errors
from gpukit.snv.calling.reads import Allocate, Axis, usable_reads
from gpukit.snv.calling.region_caller import Called, RegionCaller, Weighed
from gpukit.snv.calling.regions import REGION_CALLS, Batch, Pileup, RegionReads, cut_regions
from gpukit.snv.model.calls import Genotypes
from gpukit.snv.model.ploidies import Ploidies
from gpukit.snv.model.settings import SmallSettings
from gpukit.snv.model.thresholds import LIMITS
from gpukit.snv.model.variants import Variants
from gpukit.sv.model.junction import Genome

_KERNEL_BYTES_A_SECOND = 4e8  # of a BAM, for the part of the work that a card takes from one core
_WIDE_BATCHES = 6
_TRAINING_PARTS = 16  # so that the errors too are counted on many threads
_JUDGED_AT_ONCE = 50_000  # variants
_MOST_STREAMS = 16  # on a card
_LONG_READS = f"Small variants are called from short reads only, and these have over {LONGEST_SHORT_READ:,} bases."
_HARMFUL = {Habit.UNSURE, Habit.NO_FRAGMENT_SIZES, Habit.NO_PROPER_PAIRS, Habit.MATES_NAMED_APART}


class Scan(NamedTuple):
    """A sample's alignments, and how to call them."""

    alignments: Path
    genome: Genome
    settings: SmallSettings
    device: str
    threads: int | None
    contig_ploidies: Int64s | None = None  # if depth has told the sex
    advance: Callable[[float], None] = lambda share: None
    region_calls: int = REGION_CALLS
    refuses_long_reads: bool = True  # or else warns of them, since a cohort may have samples of both kinds

    @property
    def ploidies(self) -> Ploidies:
        return Ploidies(self.genome, self.settings.shared, self.contig_ploidies)

    def discover(self) -> tuple[Variants, Genotypes, list[str]]:
        """With warnings."""
        return self._run(None)

    def genotype(self, sites: Variants) -> Genotypes:
        ploidies = self.ploidies
        genotypes = Genotypes.unknown(ploidies.at(sites.offset), ploidies.most)
        if sites.size:
            covered, found, _ = self._run(sites)
            genotypes.put(sites.keys.searchsorted(covered.keys), found)
        return genotypes

    def _run(self, given: Variants | None) -> tuple[Variants, Genotypes, list[str]]:
        reference, ploidies, threads = self.genome.reference, self.ploidies, thread_count(self.threads)
        parts = [(Variants.of([]), Genotypes.unknown(np.empty(0, np.int64), ploidies.most))]
        with open_alignments(self.alignments, reference.path, threads) as reader:
            axis = Axis(reader.header, reference)
            has_reads, counts = np.zeros(len(reference.names), bool), list[tuple[int, int, int, int]]()
            allocate = Buffers().empty
            seconds = (reader.source.size or 0) / _KERNEL_BYTES_A_SECOND / threads
            on_gpu = use_gpu(self.device, "small variants", seconds)

            def unpack(records: Records) -> Batch:
                batch = Batch.of(usable_reads(records, axis, allocate))
                has_reads[axis.contigs[axis.contigs_with(batch.starts)]] = True
                counts.append((len(batch.starts), *_count_records(records.flag, records.mapq)))
                return batch

            with timed("reading the first reads"):
                training, batches = _first_reads(reader.scan(unpack, _WIDE_BATCHES))
            if _are_long(training):
                if self.refuses_long_reads:
                    raise InputError(f"{axis.path}: {_LONG_READS} Use a caller that is made for long reads.")
                return *parts[0], [_LONG_READS]
            habits = read_habits(self.alignments, reference.path)
            with timed("learning the errors"):
                regions = cut_regions(training, REGION_CALLS // _TRAINING_PARTS)
                tallies = map_threads(lambda own: count_errors(Pileup(own, axis, Processor())), regions, threads)
                errors = fit_errors(tallies, self.settings.is_mixed)
            caller = RegionCaller(axis, errors, ploidies, self.settings, given and axis.from_reference(given))
            done = unknown = 0

            def weighed() -> Iterator[Weighed]:
                nonlocal done, unknown
                for called in _call_all(caller, cut_regions(batches, self.region_calls), allocate, on_gpu, threads):
                    self.advance((called.end - done) / (axis.starts[-1] + axis.lengths[-1]))
                    done, unknown = called.end, unknown + called.unknown_bases
                    if called.weighed:
                        yield called.weighed

            # On other threads, since no region is handed out while this one is busy.
            with timed("calling the regions"):
                groups = batches_of(weighed(), lambda region: len(region.keys), _JUDGED_AT_ONCE)
                parts += map_threads(caller.judge, groups, min(threads, 2))
        variants = Variants.joined([variants for variants, _ in parts])
        genotypes = Genotypes.joined([genotypes for _, genotypes in parts])
        if (np.diff(variants.keys) < 0).any():  # the file has the contigs in another order
            order = np.argsort(variants.keys)
            variants, genotypes = variants.take(order), genotypes.take(order)
        used, duplicates, sure, mapped = np.sum([(0, 0, 0, 0), *counts], axis=0).tolist()
        habits += (Habit.UNSURE,) * (used > 0 and are_unsure(sure, mapped))
        losses = [habit.value for habit in habits if habit in _HARMFUL] + _losses(unknown, used, duplicates)
        return variants, genotypes, errors.warnings + losses + self._without_reads(has_reads, ploidies)

    def _without_reads(self, has_reads: NDArray[np.bool_], ploidies: Ploidies) -> list[str]:
        reference = self.genome.reference
        if not has_reads.any():
            return ["No read is mapped to one place (MAPQ above 0) and has its bases, so there are no small variants."]
        lacking = ~has_reads & (ploidies.at(reference.offsets[:-1]) > 0)
        lacking[list(self.genome.roles.without_ploidy)] = False
        names = some_names(itertools.compress(reference.names, lacking))
        return [f"No read is mapped to one place on {names}, so no small variant is called there."] if names else []


@jit
def _count_records(flags: Column, mapqs: Column) -> tuple[int, int, int]:
    """The duplicates, the reads that are surely placed, and all that are mapped."""
    duplicates = sure = mapped = 0
    for row in range(len(flags)):
        is_mapped = flags[row] & (UNMAPPED | SECONDARY | SUPPLEMENTARY) == 0
        duplicates += flags[row] & DUPLICATE != 0
        sure += is_mapped & (mapqs[row] >= LOWEST_MAPQ)
        mapped += is_mapped
    return duplicates, sure, mapped


def _losses(unknown_bases: int, used: int, duplicates: int) -> list[str]:
    warnings = []
    if unknown_bases:
        warnings.append(
            f"Reads cross {unknown_bases:,} bases that are N or an ambiguity code in the reference. "
            "No variant is called at those."
        )
    if duplicates > LIMITS.most_duplicates * (used + duplicates):
        warnings.append(
            f"{duplicates / (used + duplicates):.0%} of the reads are marked as duplicates, and are left out. "
            "If they are amplicons, map them without marking duplicates."
        )
    return warnings


def _first_reads(batches: Iterator[Batch]) -> tuple[list[Batch], Iterator[Batch]]:
    """Those from which the errors are learnt, and all of the batches."""
    taken, training, wanted, calls = [], [], LIMITS.training_reads, 0
    for batch in batches:
        taken.append(batch)
        training.append(batch.head(wanted))
        wanted, calls = wanted - len(training[-1].starts), calls + len(batch.reads.calls)
        if not wanted or calls > LIMITS.training_reads * LONGEST_SHORT_READ:  # only long reads get so far
            break
    return training, itertools.chain(taken, batches)


def _are_long(batches: list[Batch]) -> bool:
    lengths = np.concatenate([[0], *(batch.reads.table["length"][: len(batch.starts)] for batch in batches)])
    return bool(lengths.max() > LONGEST_SHORT_READ) and are_long(lengths.tolist())


def _call_all(
    caller: RegionCaller, regions: Iterable[RegionReads], allocate: Allocate, on_gpu: bool, threads: int
) -> Iterator[Called]:
    if not on_gpu:
        return map_threads(lambda region: caller.call(region, Processor(), allocate), regions, threads)
    import cupyx

    pinned = functools.partial(cupyx.empty_pinned, dtype=np.uint8)  # the card fetches it without a copy by the CPU
    idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
    for worker in gpu_workers(min(threads, _MOST_STREAMS)):
        idle.put(worker)

    def call(region: RegionReads) -> Called:
        worker = idle.get()
        try:
            return worker.submit(lambda: caller.call(region, Card(), pinned)).result()
        finally:
            idle.put(worker)

    return map_threads(call, regions, threads)
