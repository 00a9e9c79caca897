rule prepare_reference:
    input:
        reference=PLAN.reference,
    output:
        reference=REFERENCE,
    log:
        LOGS / "prepare_reference.log",
    resources:
        **needs(memory={"reference": 3}, minutes_per_gb=10),
    conda:
        ENVIRONMENT
    script:
        "../scripts/prepare_reference.py"


rule build_index:
    input:
        reference=PLAN.reference if OWN_MAPPER else REFERENCE,
        alt=ALT_CONTIGS,
        ready=config["index"] or [],
    output:
        folder=directory(WORK / f"index-{config['mapper']}"),
    log:
        LOGS / "build_index.log",
    params:
        mapper=config["mapper"],
    threads: INDEXING_THREADS if BUILDS_OWN_INDEX or (OWN_MAPPER and IS_LARGE) else 1
    resources:
        **needs(
            memory={"reference": INDEXING_MEMORY[config["mapper"]]},
            minutes_per_gb=60,
            vram={"reference": 5} if BUILDS_OWN_INDEX else None,
        ),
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
        # The insert sizes come from the lane's first reads.
        **({"head": SAMPLE_WORK / "reads-{lane}" / "000000.fastq.gz"} if OWN_MAPPER else {}),
    output:
        bam=temp(SAMPLE_WORK / "mapped-{lane}" / "{chunk}.bam"),
    log:
        SAMPLE_LOGS / "map_chunk.{lane}.{chunk}.log",
    params:
        mapper=config["mapper"],
    threads: THREADS
    resources:
        **needs(
            memory={"mapper_index": MAPPING_MEMORY, "chunk": 10},
            minutes_per_gb=5,
            vram={"mapper_index": 1.2} if OWN_MAPPER else None,
            shard=True,
            kept="mapper_index",
        ),
    conda:
        ENVIRONMENT
    script:
        "../scripts/map_chunk.py"


# Once the chunks are deleted, Snakemake sees no change in a rule that waits for them. It does see one in this rule.
rule note_sources:
    input:
        files=sample_files,
        reference=PLAN.reference,
        alt=ALT_CONTIGS,
    output:
        mark=touch(SAMPLE_WORK / "sources"),
    params:
        lanes=sample_lanes,
        mapper=config["mapper"],
        mark_duplicates=config["mark_duplicates"],
    localrule: True


rule merge_alignments:
    input:
        unpack(sample_alignments),
        sources=noted_sources,
        reference=PLAN.reference,
    output:
        bam=ALIGNMENTS,
        csi=ALIGNMENT_INDEX,
    log:
        SAMPLE_LOGS / "merge_alignments.log",
    params:
        mark_duplicates=marks_duplicates,
    threads: THREADS
    resources:
        **needs(memory={"reference": 4}, minutes_per_gb=4, sorts=["mapped", "ready"]),
    conda:
        ENVIRONMENT
    script:
        "../scripts/merge_alignments.py"


if PLAN.streamed:

    # On one machine, one job takes a sample from FASTQ to its sorted, marked and indexed alignments.
    rule map_sample:
        input:
            reads=sample_files,
            sources=rules.note_sources.output.mark,
            # An index is a function of the sources, so a newer one changes nothing.
            mapper_index=ancient(rules.build_index.output.folder),
            reference=PLAN.reference,
            alt=ALT_CONTIGS,
        output:
            bam=ALIGNMENTS,
            csi=ALIGNMENT_INDEX,
        log:
            SAMPLE_LOGS / "map_sample.log",
        wildcard_constraints:
            sample="|".join(map(re.escape, PLAN.streamed)),
        params:
            lanes=sample_lanes,
            mark_duplicates=config["mark_duplicates"],
        threads: lambda wildcards: RUN.resources.sample_threads(sample_files(wildcards), len(PLAN.streamed))
        resources:
            **needs(
                memory={"mapper_index": MAPPING_MEMORY, "reference": 3},
                minutes_per_gb=5,
                vram={"mapper_index": 1.2},
                sorts=["reads"],
            ),
        conda:
            ENVIRONMENT
        script:
            "../scripts/map_sample.py"

    ruleorder: map_sample > merge_alignments
