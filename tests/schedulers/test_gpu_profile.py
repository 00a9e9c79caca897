TWO_CARDS = """
from gpukit.pipeline.machines import cards

cards.gpu_problem, cards.gpu_ids = lambda: None, lambda: [0, 1]

include: "Snakefile"

rule everything:
    input: rules.all.input
"""
ON_CARDS = {"build_index", "map_sample", "windows", "find_junctions", "call_small_variants", "fold", "search_shard"}


def test_the_example_and_a_search_equal_a_plain_run(lab, plain):
    """No card need exist: each GPU job takes its lease, then finds the work too small for one."""
    lab.write("two_cards.smk", TWO_CARDS)
    lab.snakemake(
        "--profile", "profiles/gpu", "--snakefile", "two_cards.smk", outdir="cards", CUDA_VISIBLE_DEVICES="2,3"
    ).finish()
    assert lab.results("cards") == plain

    logs = {log.name: log.read_text() for log in (lab.folder / "cards/_logs").rglob("*.log")}
    holders = {
        name.partition(".")[0] for name, text in logs.items() if text.startswith(("holds card 2", "holds card 3"))
    }
    assert holders == ON_CARDS
