"""A run as the Snakefile sees it: its checked config, its plan, and where its files lie."""

import contextlib
import dataclasses
import fcntl
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from snakemake.settings.types import DeploymentMethod

from gpukit._errors import GpukitError, InputError
from gpukit.device.choice import require_gpu
from gpukit.formats.files.atomic import DRAFT_PREFIX
from gpukit.formats.files.stage_files import load, save
from gpukit.pipeline.config import resolve_config
from gpukit.pipeline.config_text import read_written, with_text
from gpukit.pipeline.logs import keep_logs_of_plan
from gpukit.pipeline.machines import job_server
from gpukit.pipeline.machines.disk import check_space
from gpukit.pipeline.machines.resources import RuleResources
from gpukit.pipeline.machines.slurm import fail_lost_jobs
from gpukit.pipeline.old_records import forget_old_rules
from gpukit.pipeline.plan import Plan, make_plan
from gpukit.pipeline.progress import RunProgress
from gpukit.pipeline.samples import Sample
from gpukit.pipeline.sources import Sources, make_again
from gpukit.pipeline.template import check_copy

_BYTES_PER_BASE = {"prepare_reference": 2, "build_index": 3}  # that these rules write
_STAGE_FILES = (
    "early_survey",
    "survey",
    "copy_number",
    "candidates",
    "junctions",
    "own_junctions",
    "alleles",
    "support",
    "calls",
    "own_summary",
    "genotypes",
    "small_calls",
    "small_genotypes",
    "summary",
    "folding",
    "overview",
)


def open_run(workflow: Any, config_file: str) -> "Run":
    """The first call of every copy of the Snakefile, however old: its module, name and arguments must never change."""
    with _plain_errors():
        if workflow.is_main_process:
            check_copy(Path(str(workflow.current_basedir)).parent)
        # Read here first, as Snakemake names neither the file nor the line of a mistake.
        written = read_written([Path(config_file).resolve(), *workflow.overwrite_configfiles])
        workflow.configfile(config_file)
        config = workflow.config
        config.update(resolve_config(with_text(config, written, workflow.config_settings.config_args or ())))
        return Run(workflow, config)


class Run:
    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self._workflow, self._config = workflow, config
        self.out = Path(config["outdir"])
        self.work, self.logs = self.out / "_work", self.out / "_logs"
        self.alignments = f"alignments.{config['alignment_format']}"
        self.plan_file = self.work / "plan"
        self._lock_file: IO[bytes] | None = None
        self.plan = make_plan(config, self.work / "example") if workflow.is_main_process else load(Plan, self.plan_file)
        self.resources = RuleResources(workflow, config["device"], self.plan.genome_length)
        if workflow.is_main_process:
            self._sources = Sources(self.plan, config, self.work)
            self._outdated = set(self._sources.outdated(self.out, self.alignments))
            self._continue_from(self._last_plan())
            if self._outdated:
                make_again(workflow, self._outdated)

    def conda_environment(self, wildcards: Any) -> str | None:
        """Snakemake calls conda for any environment that a rule names, even in a run that does not use it."""
        return "gpukit" if DeploymentMethod.CONDA in self._workflow.deployment_settings.deployment_method else None

    def start(self) -> None:
        with _plain_errors():
            if "search" in self._workflow.dag_settings.targets and not self._config["search"]["queries"]:
                raise InputError("Config: the target 'search' needs `search: {queries: FASTA, database: FASTA}`.")
            if self._config["device"] == "gpu" and self._workflow.local_exec:
                require_gpu()  # now, rather than after hours of mapping
            self._lock()
            self._remove_drafts()
            self._check_space()
            fail_lost_jobs(self._workflow)
            keep_logs_of_plan(self.logs, self.plan)
            save(self.plan, self.plan_file)
            self._sources.note(self.plan_file.stat().st_mtime_ns)
            if self._workflow.local_exec and not self.conda_environment(None):
                job_server.start()
            dag = self._workflow.dag
            RunProgress(dag.needrun_jobs(), dag.finished, self.plan, self.resources.expects_gpu).keep_reporting()

    def finish(self) -> None:
        print(f"\nResults are in {self.out.resolve()}", file=sys.stderr)
        if (self.out / "report.html").exists():
            print(f"Start with {(self.out / 'report.html').resolve()}", file=sys.stderr)

    def _check_space(self) -> None:
        jobs = list(self._workflow.dag.needrun_jobs())
        names = {job.wildcards.sample for job in jobs if job.name in ("map_sample", "merge_alignments")}
        # A BAM that is made again frees its old space, and a sample that was begun has its chunks already.
        new = [self.plan.samples[name] for name in names if not self._has_begun(name)]
        written = {job.name for job in jobs} - ({"build_index"} if self._config["index"] else set())
        scans = [job for job in jobs if job.name == "survey" and not Path(job.output.survey).exists()]
        unscanned = [self.plan.samples[job.wildcards.sample] for job in scans]
        of_reference = self.plan.genome_length * sum(_BYTES_PER_BASE.get(rule, 0) for rule in written)
        check_space(self.out, self.plan, new, unscanned, of_reference)

    def _has_begun(self, sample: str) -> bool:
        return (self.out / sample / self.alignments).exists() or any((self.work / "samples" / sample).glob("*reads-*"))

    def _last_plan(self) -> Plan | None:
        with contextlib.suppress(InputError, FileNotFoundError):
            return load(Plan, self.plan_file)
        return None

    def _continue_from(self, last: Plan | None) -> None:
        if self.plan_file.exists() and not (last and last.release == self.plan.release):
            self._remove_stage_files()
        streamed = (name for name, sample in self.plan.samples.items() if self._streams(sample, last))
        # One machine gains nothing from more jobs. The shards of an earlier run must stay those of one cut.
        shards = 0 if self.resources.on_one_machine else self.plan.shards
        if last and (last.release, last.genome_length) == (self.plan.release, self.plan.genome_length):
            shards = last.shards
        self.plan = dataclasses.replace(self.plan, streamed=tuple(streamed), shards=shards)

    def _streams(self, sample: Sample, last: Plan | None) -> bool:
        if self._config["mapper"] != "gpukit" or sample.alignments or not self.resources.on_one_machine:
            return False
        if sample.is_long:
            return False
        alignments = self.out / sample.name / self.alignments
        if alignments in self._outdated or not alignments.exists():
            return True
        # Snakemake would have `map_sample` redo alignments that were merged from chunks, or whose index was deleted.
        # It lets `merge_alignments` keep them, for as long as the sample's sources stay the same.
        if last and last.mapper == "gpukit":
            return sample.name in last.streamed and (self.work / "index-gpukit").exists()
        return (self.work / "samples" / sample.name / "sources").exists()

    def _remove_stage_files(self) -> None:
        """Only the release that wrote them can read them. Snakemake makes them again if a new result needs them."""
        self._lock()
        for name in _STAGE_FILES:
            for path in self.work.glob(f"samples/*/{name}"):
                _remove(path)
        _remove(self.work / "sites")
        _remove(self.work / "small_sites")
        forget_old_rules(self.work)

    def _lock(self) -> None:
        """Unlike Snakemake's lock, this one dies with its process, so a killed run resumes without `--unlock`."""
        try:
            self.work.mkdir(parents=True, exist_ok=True)
            self._lock_file = self._lock_file or (self.work / "lock").open("wb")
        except OSError as error:
            raise InputError(f"{self.out}: cannot be written ({error.strerror}). Set another 'outdir'.") from error
        try:
            fcntl.flock(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(f"{self.out}: another run is writing here. Wait for it, or set 'outdir'.") from error
        except OSError as error:  # some cluster file systems have no locks
            print(f"{self.out}: cannot be locked ({error.strerror}). Start no second run here.", file=sys.stderr)

    def _remove_drafts(self) -> None:
        """A job that was killed outright could not remove its unfinished files."""
        pattern = f"{DRAFT_PREFIX}*"
        folders = [self.out, *(self.out / name for name in self.plan.samples)]
        for draft in [*self.work.rglob(pattern), *(path for folder in folders for path in folder.glob(pattern))]:
            _remove(draft)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(missing_ok=True)


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    """Snakemake would print any exception with its traceback."""
    try:
        yield
    except (GpukitError, OSError) as error:
        sys.exit(f"gpukit: error: {error}")
