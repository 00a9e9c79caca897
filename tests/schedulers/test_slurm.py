import re

import psutil
import pytest

from tests.schedulers.machines import Workflow, listening_addresses, run, wait_for
from tests.schedulers.slurm import Slurm

PROFILE = ["--profile", "profiles/slurm", "--seconds-between-status-checks", 1]
PROFILE += ["--slurm-init-seconds-before-status-checks", 1]
GPU_RULES = {"build_index", "map_chunk", "windows", "verify", "genotype", "call_small_variants", "fold", "search_shard"}

# Rules with the workflow's own resources, that record what they were given.
PROBES = """
from gpukit.pipeline.machines.resources import RuleResources

needs = RuleResources(workflow, "auto").needs


rule all:
    input: "one.cards", "two.cards", "second_try"

rule one:
    output: "one.cards"
    resources: **needs(vram={})
    shell: "echo $CUDA_VISIBLE_DEVICES >> one.runs; cp one.runs {output}"

rule two:
    output: "two.cards"
    resources: **needs(vram={})
    shell: "echo $CUDA_VISIBLE_DEVICES >> two.runs; cp two.runs {output}"

rule large:
    output: "large"
    localrule: True
    shell: "truncate --size 1000000000 {output}"

rule second_try:
    input: data="large"
    output: "second_try"
    resources: **needs(memory={"data": 0.5}, minutes_per_gb=10)
    shell: "echo run >> tries; [ $(wc -l < tries) = 2 ] && touch {output}"
"""

# The first run of each job lasts until Slurm ends it.
ENDLESS = """
from gpukit.pipeline.machines.slurm import fail_lost_jobs


rule all:
    input: "cancel.done", "requeue.done"

rule wait:
    output: "{mode}.done"
    resources: mem_mb=100, runtime=10, slurm_partition=lambda wildcards: wildcards.mode
    shell: "echo run >> {wildcards.mode}.runs; [ $(wc -l < {wildcards.mode}.runs) = 2 ] || sleep 600; touch {output}"

onstart:
    fail_lost_jobs(workflow)
"""


@pytest.fixture(scope="module")
def slurm(site):
    with Slurm(site / "slurm").running() as slurm:
        yield slurm


def option(call, name):
    return (found := re.search(rf" {name}[ =](\S+)", call)) and found[1]


def by_rule(calls):
    rules = {}
    for call in calls:
        rules.setdefault(option(call, "--comment").removeprefix("rule_").partition("_wildcards")[0], []).append(call)
    return rules


def test_the_example_and_a_search_equal_a_plain_run(slurm, lab, plain):
    lab.snakemake(*PROFILE, outdir="slurm", **slurm.variables).finish()
    assert lab.results("slurm") == plain

    calls = by_rule(slurm.submissions())
    assert {rule for rule in calls if option(calls[rule][0], "--gpus") == "1"} == GPU_RULES
    assert len(calls["search_shard"]) == 6
    assert "map_chunk" in calls
    assert set().union(*(listening_addresses(psutil.Process(daemon.pid)) for daemon in slurm.daemons)) == {"127.0.0.1"}


def test_a_job_runs_once_with_all_its_cards_and_a_retry_asks_for_more(slurm, lab):
    slurm.submissions()
    lab.write("probes.smk", PROBES)
    arguments = [*PROFILE, "--snakefile", "probes.smk", "--set-resources", "two:gpu=2"]
    Workflow(lab.folder, arguments, lab.variables | slurm.variables).finish()

    assert (lab.folder / "one.runs").read_text() in ("0\n", "1\n")
    assert (lab.folder / "two.runs").read_text() == "0,1\n"
    calls = by_rule(slurm.submissions())
    assert [(option(call, "--mem"), option(call, "-t")) for call in calls["second_try"]] == [
        ("2000", "25"),
        ("4000", "50"),
    ]
    assert all("--no-requeue" in call for rule in calls.values() for call in rule)


def test_a_preempted_job_is_run_again_in_either_mode(slurm, lab):
    lab.write("endless.smk", ENDLESS)
    workflow = Workflow(lab.folder, [*PROFILE, "--snakefile", "endless.smk"], lab.variables | slurm.variables)
    runs = [lab.folder / f"{mode}.runs" for mode in ("cancel", "requeue")]
    wait_for(lambda: all(path.exists() for path in runs), "both jobs")
    run("sbatch", "--partition=urgent", "--cpus-per-task=24", "--output=/dev/null", "--wrap=true", **slurm.variables)
    assert workflow.finish().count("was preempted") == 2
    assert [path.read_text() for path in runs] == ["run\nrun\n"] * 2


def test_a_job_that_slurm_has_forgotten_in_an_outage_is_run_again(slurm, lab):
    lab.write("endless.smk", ENDLESS)
    slurm.outage.touch()
    workflow = Workflow(
        lab.folder, ["all.done", *PROFILE, "--snakefile", "endless.smk"], lab.variables | slurm.variables
    )
    wait_for((lab.folder / "all.runs").exists, "the job")
    wait_for(lambda: "did not answer `squeue`" in workflow.said, "a query to fail")
    slurm.forget_jobs()
    slurm.outage.unlink()
    assert "has vanished" in workflow.finish()
    assert (lab.folder / "all.runs").read_text() == "run\nrun\n"
