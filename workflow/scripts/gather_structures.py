from gpukit.formats._structures import join_structures
from gpukit.pipeline._job import run_job

with run_job(snakemake) as job:
    join_structures(job.input.tables, job.output.table)
