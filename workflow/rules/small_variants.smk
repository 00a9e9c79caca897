# A cohort of one has no sites but its own, so it needs only the first rule and the last.
IS_COHORT = len(PLAN.samples) > 1
# A large machine keeps some cores for the last steps of the structural variants, whose VCF then need not wait.
SMALL_VARIANT_THREADS = max(GPU_THREADS, SHARE - SHARE // 8)
REGIONS_IN_FLIGHT_MB = 250  # for each thread


rule call_small_variants:
    input:
        alignments=ALIGNMENTS,
        copy_number=rules.windows.output.copy_number,
        structural=rules.call_sample.output.calls,
        control=control_alignments,
        cram_reference=CRAM_REFERENCE,
        reference=REFERENCE,
        annotation=PLAN.annotation or [],
    output:
        calls=SAMPLE_WORK / "small_calls",
        vcf=OUT / "{sample}" / "small_variants.vcf.gz",
        vcf_index=OUT / "{sample}" / f"small_variants.vcf.gz{PLAN.vcf_index_suffix}",
    log:
        SAMPLE_LOGS / "call_small_variants.log",
    params:
        settings=calling_settings,
        control=lambda wildcards: PLAN.samples[wildcards.sample].control,
        control_settings=control_settings,
    threads: SMALL_VARIANT_THREADS
    resources:
        **needs(
            memory={"reference": 2, "alignments": 0.05, "annotation": 10},
            thread_mb=REGIONS_IN_FLIGHT_MB,
            minutes_per_gb=1,
            vram={"alignments": 1},
        ),
    conda:
        ENVIRONMENT
    script:
        "../scripts/call_small_variants.py"


rule merge_small_sites:
    input:
        calls=per_sample(rules.call_small_variants.output.calls),
    output:
        sites=WORK / "small_sites",
    log:
        LOGS / "merge_small_sites.log",
    resources:
        **needs(memory={"reference": 3}, minutes_per_gb=2),
    conda:
        ENVIRONMENT
    script:
        "../scripts/merge_small_sites.py"


rule genotype_small_sites:
    input:
        alignments=ALIGNMENTS,
        copy_number=rules.windows.output.copy_number,
        calls=rules.call_small_variants.output.calls,
        sites=rules.merge_small_sites.output.sites,
        cram_reference=CRAM_REFERENCE,
        reference=REFERENCE,
    output:
        genotypes=SAMPLE_WORK / "small_genotypes",
    log:
        SAMPLE_LOGS / "genotype_small_sites.log",
    params:
        settings=calling_settings,
    threads: SMALL_VARIANT_THREADS
    resources:
        **needs(
            memory={"reference": 2, "alignments": 0.05, "sites": 15},
            thread_mb=REGIONS_IN_FLIGHT_MB,
            minutes_per_gb=1,
            vram={"alignments": 1},
        ),
    conda:
        ENVIRONMENT
    script:
        "../scripts/genotype_small_sites.py"


rule write_small_cohort:
    input:
        calls=per_sample(rules.call_small_variants.output.calls),
        sites=rules.merge_small_sites.output.sites if IS_COHORT else [],
        genotypes=per_sample(rules.genotype_small_sites.output.genotypes) if IS_COHORT else [],
        reference=REFERENCE,
        annotation=PLAN.annotation or [],
    output:
        vcf=OUT / "cohort.small_variants.vcf.gz",
        vcf_index=OUT / f"cohort.small_variants.vcf.gz{PLAN.vcf_index_suffix}",
    log:
        LOGS / "write_small_cohort.log",
    # With all cores, a cohort of one would wait for every other rule.
    threads: (THREADS if IS_COHORT else 4) if IS_LARGE else 1
    resources:
        **needs(memory={"reference": 2, "sites": 2, "annotation": 10}, minutes_per_gb=5),
    conda:
        ENVIRONMENT
    script:
        "../scripts/write_small_cohort.py"


rule summarise_small_variants:
    input:
        calls=rules.call_small_variants.output.calls,
        sites=rules.merge_small_sites.output.sites if IS_COHORT else [],
        genotypes=with_control(rules.genotype_small_sites.output.genotypes, alone=False),
        alignments=with_control(ALIGNMENTS),
        indexes=with_control(ALIGNMENT_INDEX),
        cram_reference=CRAM_REFERENCE,
        reference=REFERENCE,
        annotation=PLAN.annotation or [],
    output:
        balance=OUT / "{sample}" / "allele_balance.tsv",
        summary=SAMPLE_WORK / "small_summary",
    log:
        SAMPLE_LOGS / "summarise_small_variants.log",
    params:
        settings=calling_settings,
    resources:
        **needs(memory={"reference": 1, "calls": 4, "genotypes": 2, "annotation": 10}, minutes_per_gb=5),
    conda:
        ENVIRONMENT
    script:
        "../scripts/summarise_small_variants.py"
