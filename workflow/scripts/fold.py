from gpukit.pipeline._job import run_job
from gpukit.sv._folding import fold_shard

with run_job(snakemake) as job:
    fold_shard(job.input.shard, job.output.table, device=job.device, threads=job.threads)
