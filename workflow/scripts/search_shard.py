from gpukit.align._stages import search_shard
from gpukit.pipeline._job import run_job

with run_job(snakemake) as job:
    search_shard(job.input.shard, job.input.database, job.output.hits, job.params.top, job.device, job.threads)
