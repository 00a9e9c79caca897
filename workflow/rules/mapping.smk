rule prepare_reference:
    input:
        reference=PLAN.reference,
    output:
        reference=REFERENCE,
    log:
        LOGS / "prepare_reference.log",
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
    conda:
        ENVIRONMENT
    script:
        "../scripts/map_chunk.py"


rule merge_alignments:
    input:
        unpack(sample_alignments),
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
    conda:
        ENVIRONMENT
    script:
        "../scripts/merge_alignments.py"
