import gzip
import random
import shutil
import sys

import pysam
import pytest

from tests.schedulers import machines
from tests.schedulers.condor import Desktop, Pool
from tests.schedulers.machines import USER, Workflow, hand_over, run

# What an outer layer could mistake for syntax.
ODD_FOLDER = "out, put; 'n' $(x)"


@pytest.fixture(scope="session")
def site():
    with machines.site() as folder:
        yield folder


@pytest.fixture(scope="session")
def first_desktop(site):
    """A pool whose one desktop joined with an empty cache. Its warm-up is the only compiling that these tests do."""
    pool = Pool(site)
    desktop = Desktop(site, "ada")
    try:
        desktop.join(pool.invitation)
        pool.desktops.append(desktop)
        shutil.copytree(desktop.folder / "cache", site / "compiled")
        yield pool, desktop
    finally:
        for joined in pool.desktops:
            joined.gpukit("leave")
        pool.gpukit("leave", "--manager")


@pytest.fixture(scope="session")
def lab(site, first_desktop):
    return Lab(site)


@pytest.fixture(scope="session")
def plain(lab):
    """The results of the example and a search without any profile."""
    lab.snakemake("--cores", 2, outdir="plain").finish()
    return lab.results("plain")


class Lab:
    """A folder from `gpukit init`, with proteins to search."""

    def __init__(self, site):
        self.folder = site / "home" / "my lab"
        self.variables = {"GPUKIT_POOL_DIR": site / "head", "GPUKIT_CACHE_DIR": site / "home" / "compiled"}
        self.variables["CONDOR_CONFIG"] = "ONLY_ENV"  # the bindings warn where HTCondor is not installed system-wide
        shutil.copytree(site / "compiled", site / "home" / "compiled")
        hand_over(site / "home", USER)
        run(sys.executable, "-m", "gpukit", "init", self.folder)
        draw = random.Random(1)
        proteins = ["".join(draw.choices("ACDEFGHIKLMNPQRSTVWY", k=draw.randrange(80, 400))) for _ in range(400)]
        self.write("proteins.fa", "".join(f">p{number}\n{protein}\n" for number, protein in enumerate(proteins)))
        self.write("queries.fa", "".join(f">q{number}\n{proteins[number][10:70]}\n" for number in range(12)))
        self.write("search.yaml", "search: {queries: queries.fa, database: proteins.fa}\n")
        # Real shards take a minute. These hold two queries each, so that a search has six.
        script = self.folder / "workflow/scripts/cut_queries.py"
        cells = 2 * 60 * sum(map(len, proteins))
        script.write_text(script.read_text().replace("job.output.folder", f"job.output.folder, {cells}"))

    def write(self, name, text):
        (self.folder / name).write_text(text)

    def snakemake(self, *arguments, outdir, config=(), **variables):
        settings = ["--configfile", "search.yaml", "--config", f"outdir={outdir}", *config]
        return Workflow(self.folder, [*arguments, *settings], self.variables | variables)

    def results(self, outdir):
        """The content of each result, less the lines that say when and where it was made."""
        out = self.folder / outdir
        names = ["example/coverage.bw", "example/structures.tsv", "example/variants.bedpe", "search.tsv"]
        results = {name: (out / name).read_bytes() for name in names}
        for name in ("example/windows.tsv.gz", "example/variants.vcf.gz", "cohort.vcf.gz"):
            lines = gzip.decompress((out / name).read_bytes()).splitlines()
            results[name] = [line for line in lines if not line.startswith(b"##")]
        with pysam.AlignmentFile(out / "example/alignments.bam") as alignments:
            results["alignments"] = [read.to_string() for read in alignments]
        assert len(results["cohort.vcf.gz"]) > 5
        assert results["search.tsv"].startswith(b"q0\tp0\t100")
        return results
