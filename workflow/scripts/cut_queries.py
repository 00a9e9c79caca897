from gpukit.align._stages import cut_queries
from gpukit.pipeline._job import run_job

with run_job(snakemake) as job:
    cut_queries(job.input.queries, job.input.database, job.output.folder)
