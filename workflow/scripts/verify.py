from gpukit.sv._stages import verify

from gpukit.pipeline._job import run_job

with run_job(snakemake) as job:
    verify(job.input.shard, junctions=job.output.junctions, device=job.device, threads=job.threads)
