"""The workflow's jobs, each named as its rule. Scripts import nothing else, so moving a module breaks no lab's copy.

A job is a new process, so each imports only what it uses.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from gpukit.device.clock import Progress
from gpukit.pipeline import early_survey
from gpukit.pipeline.config import small_settings, variant_settings, vcf_origin
from gpukit.pipeline.job_context import Job, log, run_job
from gpukit.pipeline.logs import keep_logs_of_one_way
from gpukit.pipeline.machines.job_server import hand_over

INDEX_FILE = "gpukit.index"  # in the folder that `build_index` makes
_MOST_FOR_SORTING = 0.7  # of a job's memory


def _job(work: Callable[[Job], None]) -> Callable[[Any], None]:
    """Makes `work` take the `snakemake` object of a script."""

    @functools.wraps(work)
    def run(snakemake: Any) -> None:
        hand_over(run, snakemake)
        with run_job(snakemake) as job:
            work(job)

    return run


@_job
def make_example(job: Job) -> None:
    from gpukit.pipeline.example import write_example

    write_example(job.output.reference, job.output.annotation, job.output.fq1, job.output.fq2)


@_job
def prepare_reference(job: Job) -> None:
    from gpukit.formats.sequences.reference import read_reference, write_reference

    write_reference(read_reference(job.input.reference), job.output.reference)


@_job
def build_index(job: Job) -> None:
    if job.params.mapper == "gpukit":
        _build_own_index(job)
        return
    from gpukit.reads.mapping.mappers import build_index

    original = job.config["reference"] and Path(job.config["reference"])
    build_index(job.input.reference, job.output.folder, mapper=job.params.mapper, original=original)


def _build_own_index(job: Job) -> None:
    from gpukit.formats.files.atomic import atomic_path
    from gpukit.mapper.index import Index
    from gpukit.mapper.indexing import build_index

    with atomic_path(job.output.folder) as folder:
        folder.mkdir()
        if job.input.ready:
            Index.open(job.input.ready, job.threads).check_reference(job.input.reference, job.threads)
            (folder / INDEX_FILE).symlink_to(job.input.ready.resolve())
        else:
            build_index(job.input.reference, job.device, job.threads).save(folder / INDEX_FILE, job.threads)


@_job
def map_sample(job: Job) -> None:
    from gpukit.mapper.index import Index
    from gpukit.mapper.sample import Lane, map_sample

    sample, index = job.wildcards.sample, Index.open(job.input.mapper_index / INDEX_FILE, job.threads)
    lanes = [
        Lane(Path(first), second and Path(second), f"{sample}.{number}", sample)
        for number, (first, second) in enumerate(job.params.lanes, 1)
    ]
    with _writing_alignments(job) as options:
        progress = Progress(step="mapping").advance
        map_sample(index, lanes, job.output.bam, sample=sample, device=job.device, progress=progress, **options)


@_job
def split_lane(job: Job) -> None:
    from gpukit.reads.mapping.fastq_chunks import split_lane

    split_lane(job.input.fq1, job.input.fq2, job.output.folder, threads=job.threads)


@_job
def map_chunk(job: Job) -> None:
    chunk, folder, bam = job.input.chunk, job.input.mapper_index, job.output.bam
    sample, lane = job.wildcards.sample, str(int(job.wildcards.lane) + 1)
    if job.params.mapper == "gpukit":
        from gpukit.mapper.index import Index
        from gpukit.mapper.sample import map_chunk

        names = {"sample": sample, "read_group": f"{sample}.{lane}", "library": sample}
        index = Index.open(folder / INDEX_FILE, job.threads)
        map_chunk(index, chunk, [job.input.head], bam, **names, device=job.device, threads=job.threads)
    else:
        from gpukit.reads.mapping import mappers

        mappers.map_chunk(chunk, folder, bam, sample=sample, lane=lane, mapper=job.params.mapper, threads=job.threads)


@_job
def index_for_long_reads(job: Job) -> None:
    from gpukit.reads.mapping.long_mapper import build_index

    build_index(job.input.reference, job.output.mapper_index, job.wildcards.technology, job.threads)


@_job
def split_long_lane(job: Job) -> None:
    from gpukit.reads.mapping.long_lanes import split_long_lane

    split_long_lane(job.input.fq1, job.output.folder, threads=job.threads)


@_job
def map_long_chunk(job: Job) -> None:
    from gpukit.reads.bam.header import ReadGroup
    from gpukit.reads.mapping.long_lanes import read_chunk
    from gpukit.reads.mapping.long_mapper import map_reads

    sample, reads = job.wildcards.sample, read_chunk(job.input.chunk)
    group = ReadGroup(f"{sample}.{int(job.wildcards.lane) + 1}", sample)
    map_reads(reads, job.input.mapper_index, job.output.bam, job.params.technology, group, job.threads)


@_job
def merge_alignments(job: Job) -> None:
    from gpukit.reads.sorting.merge_sample import import_alignments, merge_chunks

    with _writing_alignments(job) as options:
        if job.input.ready:
            files = job.input.ready + (job.input.mapped or [])
            import_alignments(files, output=job.output.bam, sample=job.wildcards.sample, **options)
        else:
            merge_chunks(job.input.mapped, job.output.bam, **options)


@contextlib.contextmanager
def _writing_alignments(job: Job) -> Iterator[dict[str, Any]]:
    """The options of the writer of a sample's alignments."""
    reference, settings = job.input.reference, variant_settings(job.config)
    with early_survey.watching(_early_survey(job), job.output.bam, reference, settings, job.threads) as watch:
        yield {
            "reference": reference,
            "mark_duplicates": job.params.mark_duplicates,
            "level": job.config["compression_level"],
            "threads": job.threads,
            # The user may have set `mem_mb` lower than the rule does.
            "memory": int(1e6 * min(job.resources.sort_mb, _MOST_FOR_SORTING * job.resources.mem_mb)),
            "watch": watch,
        }
    keep_logs_of_one_way(job.log)


def _early_survey(job: Job) -> Path:
    return Path(job.config["outdir"], "_work", "samples", job.wildcards.sample, "early_survey")


@_job
def survey(job: Job) -> None:
    outputs = {"survey": job.output.survey, "coverage": job.output.coverage}
    if early_survey.take(_early_survey(job), job.input.alignments, job.settings, **outputs):
        log.info("depth and evidence were taken while the alignments were written")
        return
    from gpukit.sv import stages

    reference = job.input.cram_reference or job.input.reference
    stages.survey(job.input.alignments, reference, job.settings, **outputs, threads=job.threads)


@_job
def windows(job: Job) -> None:
    from gpukit.sv import stages

    stages.windows(
        job.input.survey,
        job.input.reference,
        job.settings,
        control_survey=job.input.control_survey,
        table=job.output.table,
        copy_number=job.output.copy_number,
        device=job.device,
        threads=job.threads,
    )


@_job
def find_junctions(job: Job) -> None:
    from gpukit.sv import stages

    stages.find_junctions(
        job.input.alignments,
        job.input.survey,
        job.input.copy_number,
        job.input.cram_reference or job.input.reference,
        job.settings,
        own=job.output.junctions,
        support=job.output.support,
        device=job.device,
        threads=job.threads,
    )


@_job
def cut_candidates(job: Job) -> None:
    from gpukit.sv import stages

    stages.cut_candidates(
        job.input.survey,
        job.input.copy_number,
        job.input.reference,
        job.settings,
        shards=job.output.shards,
        threads=job.threads,
    )


@_job
def verify(job: Job) -> None:
    from gpukit.sv import stages

    stages.verify(job.input.shard, junctions=job.output.junctions, device=job.device, threads=job.threads)


@_job
def cut_genotyping(job: Job) -> None:
    from gpukit.sv import stages

    stages.cut_genotyping(
        job.input.alignments,
        job.input.survey,
        job.input.cram_reference or job.input.reference,
        job.input.junctions,
        job.settings,
        own=job.output.junctions,
        shards=job.output.shards,
        threads=job.threads,
    )


@_job
def genotype(job: Job) -> None:
    from gpukit.sv import stages

    stages.genotype(job.input.shard, support=job.output.support, device=job.device, threads=job.threads)


@_job
def call_sample(job: Job) -> None:
    from gpukit.sv.cohort import stages

    given = job.input
    control = job.params.control and stages.SampleFiles(job.params.control, *given.control)
    stages.call_sample(
        stages.SampleFiles(job.wildcards.sample, given.alignments, given.survey, given.copy_number),
        control or None,
        given.junctions,
        given.support,
        given.cram_reference or given.reference,
        job.settings,
        control_settings=variant_settings(job.params.control_settings),
        annotation=given.annotation,
        calls=job.output.calls,
        summary=job.output.summary,
        seg=job.output.seg,
        multiqc=job.output.multiqc,
        threads=job.threads,
    )


@_job
def merge_sites(job: Job) -> None:
    from gpukit.sv.cohort import stages

    stages.merge_sites(job.input.calls, job.input.reference, sites=job.output.sites)


@_job
def genotype_sites(job: Job) -> None:
    from gpukit.sv.cohort import stages

    given, made = job.input, job.output
    files = stages.SampleFiles(job.wildcards.sample, given.alignments, given.survey, given.copy_number)
    stages.genotype_sites(
        files,
        given.calls,
        given.summary,
        given.sites,
        given.cram_reference or given.reference,
        job.settings,
        annotation=given.annotation,
        origin=vcf_origin(job.config, given.reference),
        vcf=made.vcf,
        bedpe=made.bedpe,
        summary=made.summary,
        genotypes=made.genotypes,
        device=job.device,
        threads=job.threads,
    )


@_job
def write_calls(job: Job) -> None:
    from gpukit.formats.files.atomic import concatenate
    from gpukit.sv.cohort import stages

    given, origin = job.input, vcf_origin(job.config, job.input.reference)
    options = {"annotation": given.annotation, "origin": origin, "vcf": job.output.cohort}
    stages.write_cohort(given.sites, given.genotypes, given.reference, job.settings, **options)
    concatenate(given.segs, job.output.seg, header_lines=1)


@_job
def call_small_variants(job: Job) -> None:
    from gpukit.snv import stages

    given, name = job.input, job.params.control
    stages.call_sample(
        stages.SampleFiles(
            job.wildcards.sample, small_settings(job.params.settings), given.alignments, given.copy_number
        ),
        stages.SampleFiles(name, small_settings(job.params.control_settings), *given.control) if name else None,
        given.structural,
        given.cram_reference or given.reference,
        annotation=given.annotation,
        origin=vcf_origin(job.config, given.reference),
        calls=job.output.calls,
        vcf=job.output.vcf,
        device=job.device,
        threads=job.threads,
    )


@_job
def merge_small_sites(job: Job) -> None:
    from gpukit.snv import stages

    stages.merge_sites(job.input.calls, sites=job.output.sites)


@_job
def genotype_small_sites(job: Job) -> None:
    from gpukit.snv import stages

    given, settings = job.input, small_settings(job.params.settings)
    sample = stages.SampleFiles(job.wildcards.sample, settings, given.alignments, given.copy_number)
    options = {"genotypes": job.output.genotypes, "device": job.device, "threads": job.threads}
    stages.genotype_sites(sample, given.calls, given.sites, given.cram_reference or given.reference, **options)


@_job
def write_small_cohort(job: Job) -> None:
    from gpukit.snv import stages

    given, origin = job.input, vcf_origin(job.config, job.input.reference)
    options = {"annotation": given.annotation, "origin": origin, "vcf": job.output.vcf, "threads": job.threads}
    stages.write_cohort(given.calls, given.sites, given.genotypes, given.reference, **options)


@_job
def summarise_small_variants(job: Job) -> None:
    from gpukit.snv.summary.stage import CohortFiles, summarise_sample
    from gpukit.snv.summary.summarise import Alignments

    given = job.input
    for warning in summarise_sample(
        given.calls,
        CohortFiles(given.sites, given.genotypes or []) if given.sites else None,
        Alignments(given.alignments, given.cram_reference),
        given.reference,
        given.annotation,
        small_settings(job.params.settings),
        table=job.output.balance,
        summary=job.output.summary,
        threads=job.threads,
    ):
        log.warning("warning: %s: %s", job.wildcards.sample, warning)


@_job
def cut_folding(job: Job) -> None:
    from gpukit.structures.shards import SHARD_WORK, FoldingSettings, cut_folding

    settings, work = FoldingSettings(**job.params.structures), SHARD_WORK * job.resources.get("shard_cores", 1)
    cut_folding(job.input.summary, job.input.reference, settings, job.output.folder, work)


@_job
def fold(job: Job) -> None:
    from gpukit.structures.fold import fold_shard

    fold_shard(job.input.shard, job.output.table, device=job.device, threads=job.threads)


@_job
def gather_structures(job: Job) -> None:
    from gpukit.structures.gather import gather_structures

    gather_structures(job.input.tables, job.input.own_summary, job.input.summary, job.output.table)


@_job
def sample_report(job: Job) -> None:
    from gpukit.report.sample import write_sample_report

    write_sample_report(
        job.input.summary,
        job.input.structures,
        job.input.vcf,
        job.params.config,
        job.params.log_folders,
        page=job.output.page,
        overview=job.output.overview,
        small_summary=job.input.small_summary,
        threads=job.threads,
    )


@_job
def cohort_report(job: Job) -> None:
    from gpukit.report.cohort import write_cohort_report

    write_cohort_report(
        job.input.overviews,
        job.input.vcf,
        job.params.config,
        job.params.log_folders,
        page=job.output.page,
        small_vcf=job.input.small_vcf,
    )


@_job
def pack_database(job: Job) -> None:
    from gpukit.pipeline import search

    search.pack_database(job.input.database, job.output.database)


@_job
def cut_queries(job: Job) -> None:
    from gpukit.pipeline import search

    # A card does the work of a hundred cores or more, and its shards should last about a minute too.
    cells = search.SHARD_CELLS * (100 if job.device == "gpu" else 1)
    search.cut_queries(job.input.queries, job.input.database, job.output.folder, cells)


@_job
def search_shard(job: Job) -> None:
    from gpukit.pipeline import search

    files = job.input.shard, job.input.database, job.output.hits
    search.search_shard(*files, device=job.device, threads=job.threads, **dict(job.params.items()))


@_job
def gather_hits(job: Job) -> None:
    from gpukit.formats.files.atomic import concatenate

    concatenate(job.input.hits, job.output.hits)
