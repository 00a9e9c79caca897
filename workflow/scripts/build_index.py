from gpukit.reads._stages import build_index

from gpukit.pipeline._job import run_job

with run_job(snakemake) as job:
    build_index(job.input.reference, job.output.folder, mapper=job.params.mapper)
