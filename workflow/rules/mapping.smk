rule prepare_reference:
    input:
        reference=PLAN.reference,
    output:
        reference=REFERENCE,
    log:
        LOGS / "prepare_reference.log",
    resources:
        **needs(memory={"reference": 12}, minutes_per_gb=10),
    conda:
        ENVIRONMENT
    script:
        "../scripts/prepare_reference.py"


rule build_index:
    input:
        reference=REFERENCE,
    output:
        folder=directory(WORK / f"index-{config['mapper']}"),
    log:
        LOGS / "build_index.log",
    params:
        mapper=config["mapper"],
    resources:
        **needs(memory={"reference": INDEXING_MEMORY[config["mapper"]]}, minutes_per_gb=60),
    conda:
        ENVIRONMENT
    script:
        "../scripts/build_index.py"


checkpoint split_lane:
    input:
        unpack(lane_reads),
    output:
        folder=temp(directory(SAMPLE_WORK / "reads-{lane}")),
    log:
        SAMPLE_LOGS / "split_lane.{lane}.log",
    threads: THREADS
    resources:
        **needs(minutes_per_gb=2),
    conda:
        ENVIRONMENT
    script:
        "../scripts/split_lane.py"


rule map_chunk:
    input:
        chunk=SAMPLE_WORK / "reads-{lane}" / "{chunk}.fastq.gz",
        mapper_index=rules.build_index.output.folder,
    output:
        bam=temp(SAMPLE_WORK / "mapped-{lane}" / "{chunk}.bam"),
    log:
        SAMPLE_LOGS / "map_chunk.{lane}.{chunk}.log",
    params:
        mapper=config["mapper"],
    threads: THREADS
    resources:
        **needs(memory={"mapper_index": 1.2, "chunk": 10}, minutes_per_gb=5, shard=True, kept="mapper_index"),
    conda:
        ENVIRONMENT
    script:
        "../scripts/map_chunk.py"


# Once the chunks are deleted, Snakemake sees no change in a rule that waits for them. It does see one in this rule.
rule note_sources:
    input:
        files=sample_files,
        reference=PLAN.reference,
    output:
        mark=touch(SAMPLE_WORK / "sources"),
    params:
        lanes=lambda wildcards: [(lane.fq1, lane.fq2) for lane in PLAN.samples[wildcards.sample].lanes],
        mapper=config["mapper"],
        mark_duplicates=config["mark_duplicates"],
    localrule: True


rule merge_alignments:
    input:
        unpack(sample_alignments),
        sources=noted_sources,
        # A CRAM's checksums cover the ambiguity codes that the prepared reference has lost.
        reference=PLAN.reference,
    output:
        bam=OUT / "{sample}" / "alignments.bam",
        csi=OUT / "{sample}" / "alignments.bam.csi",
    log:
        SAMPLE_LOGS / "merge_alignments.log",
    params:
        mark_duplicates=config["mark_duplicates"],
    threads: THREADS
    resources:
        **needs(memory={"mapped": 0.3, "ready": 0.3, "reference": 4}, minutes_per_gb=4),
    conda:
        ENVIRONMENT
    script:
        "../scripts/merge_alignments.py"
