from gpukit.align._stages import pack_database
from gpukit.pipeline._job import run_job

with run_job(snakemake) as job:
    pack_database(job.input.database, job.output.database)
