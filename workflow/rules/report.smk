# The reports read the other jobs' logs, so they are made where Snakemake itself runs.
NO_EFFECT_ON_CALLS = ("device", "pool", "search", "index", "alignment_format", "compression_level")
SHOWN_CONFIG = {key: value for key, value in config.items() if key not in NO_EFFECT_ON_CALLS}
# A key that 0.1.1 lacked counts only when it is set, or an upgrade would redo every report.
SHOWN_CONFIG = {key: value for key, value in SHOWN_CONFIG.items() if value or key not in ("exclude", "regions", "small_variants")}
SHOWN_CONFIG.update(reference=PLAN.reference, annotation=PLAN.annotation)


rule sample_report:
    input:
        summary=SAMPLE_WORK / "summary",
        structures=rules.gather_structures.output.table,
        vcf=OUT / "{sample}" / "variants.vcf.gz",
        small_summary=rules.summarise_small_variants.output.summary if config["small_variants"] else [],
    output:
        page=report(
            OUT / "{sample}" / "report.html",
            caption="../report/sample.rst",
            category="Samples",
            labels={"sample": "{sample}"},
        ),
        overview=SAMPLE_WORK / "overview",
    log:
        SAMPLE_LOGS / "sample_report.log",
    params:
        config=SHOWN_CONFIG,
        log_folders=lambda wildcards: [str(LOGS), *expand(SAMPLE_LOGS, sample=wildcards.sample)],
    threads: SHARE
    localrule: True
    conda:
        ENVIRONMENT
    script:
        "../scripts/sample_report.py"


rule cohort_report:
    input:
        overviews=per_sample(rules.sample_report.output.overview),
        vcf=rules.write_calls.output.cohort,
        small_vcf=rules.write_small_cohort.output.vcf if config["small_variants"] else [],
        small_vcf_index=rules.write_small_cohort.output.vcf_index if config["small_variants"] else [],
    output:
        page=report(OUT / "report.html", caption="../report/cohort.rst", category="Cohort", labels={"report": "cohort"}),
    log:
        LOGS / "cohort_report.log",
    params:
        config=SHOWN_CONFIG,
        log_folders=lambda wildcards: [str(LOGS), *per_sample(SAMPLE_LOGS)],
    localrule: True
    conda:
        ENVIRONMENT
    script:
        "../scripts/cohort_report.py"
