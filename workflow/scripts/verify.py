from gpukit.pipeline._job import run_job
from gpukit.sv._stages import verify

with run_job(snakemake) as job:
    verify(job.input.shard, junctions=job.output.junctions, device=job.device, threads=job.threads)
