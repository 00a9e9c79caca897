# No rule here has an output for each sample: Snakemake would compare each of them with every file that it looks for.
rule call_sample:
    input:
        alignments=ALIGNMENTS,
        survey=rules.survey.output.survey,
        copy_number=rules.windows.output.copy_number,
        junctions=SAMPLE_WORK / "own_junctions",
        support=own_support,
        control=control_files,
        cram_reference=CRAM_REFERENCE,
        reference=REFERENCE,
        annotation=PLAN.annotation or [],
    output:
        calls=SAMPLE_WORK / "calls",
        summary=SAMPLE_WORK / "own_summary",
        seg=OUT / "{sample}" / "copy_number.seg",
        multiqc=directory(OUT / "{sample}" / "multiqc"),
    log:
        SAMPLE_LOGS / "call_sample.log",
    params:
        settings=calling_settings,
        control=lambda wildcards: PLAN.samples[wildcards.sample].control,
        control_settings=control_settings,
    threads: lambda wildcards: THREADS if PLAN.samples[wildcards.sample].control or IS_LARGE else 1
    resources:
        **needs(
            memory={"reference": 3, "survey": 1, "copy_number": 2, "junctions": 10, "support": 10, "annotation": 10},
            minutes_per_gb=4,
        ),
    conda:
        ENVIRONMENT
    script:
        "../scripts/call_sample.py"


rule merge_sites:
    input:
        calls=per_sample(rules.call_sample.output.calls),
        reference=REFERENCE,
    output:
        sites=WORK / "sites",
    log:
        LOGS / "merge_sites.log",
    resources:
        **needs(memory={"reference": 1, "calls": 2}, minutes_per_gb=10),
    conda:
        ENVIRONMENT
    script:
        "../scripts/merge_sites.py"


# It also writes the sample's own calls, since the cohort gives them their names.
rule genotype_sites:
    input:
        alignments=ALIGNMENTS,
        survey=rules.survey.output.survey,
        copy_number=rules.windows.output.copy_number,
        calls=rules.call_sample.output.calls,
        summary=rules.call_sample.output.summary,
        sites=rules.merge_sites.output.sites,
        cram_reference=CRAM_REFERENCE,
        reference=REFERENCE,
        annotation=PLAN.annotation or [],
    output:
        genotypes=SAMPLE_WORK / "genotypes",
        summary=SAMPLE_WORK / "summary",
        bedpe=OUT / "{sample}" / "variants.bedpe",
        vcf=OUT / "{sample}" / "variants.vcf.gz",
        vcf_index=OUT / "{sample}" / f"variants.vcf.gz{PLAN.vcf_index_suffix}",
    log:
        SAMPLE_LOGS / "genotype_sites.log",
    params:
        settings=calling_settings,
    threads: GPU_THREADS if len(PLAN.samples) > 1 else min(THREADS, 2) if IS_LARGE else 1
    resources:
        **needs(
            memory={"reference": 3, "survey": 1, "sites": 40, "calls": 10, "annotation": 10},
            minutes_per_gb=4,
            vram={"sites": 200} if len(PLAN.samples) > 1 else None,
        ),
    conda:
        ENVIRONMENT
    script:
        "../scripts/genotype_sites.py"


rule write_calls:
    input:
        sites=rules.merge_sites.output.sites,
        genotypes=per_sample(rules.genotype_sites.output.genotypes),
        segs=per_sample(rules.call_sample.output.seg),
        reference=REFERENCE,
        annotation=PLAN.annotation or [],
    output:
        seg=OUT / "cohort.seg",
        cohort=OUT / "cohort.vcf.gz",
        cohort_index=OUT / f"cohort.vcf.gz{PLAN.vcf_index_suffix}",
    log:
        LOGS / "write_calls.log",
    params:
        settings=CALLING,
    resources:
        **needs(memory={"reference": 1, "sites": 20, "annotation": 10}, minutes_per_gb=10),
    conda:
        ENVIRONMENT
    script:
        "../scripts/write_calls.py"
