from gpukit.reads._stages import split_lane

from gpukit.pipeline._job import run_job

with run_job(snakemake) as job:
    split_lane(job.input.fq1, job.input.fq2, job.output.folder, threads=job.threads)
