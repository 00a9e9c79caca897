# A Slurm cluster with a shared file system. Needs gpukit's extra `slurm`.
executor: slurm
jobs: 200        # submitted at once
latency-wait: 60 # seconds until a file written on a node must be visible here

# Snakemake owns retries, since only it can ask for more memory and time. Slurm must not rerun a job as well.
retries: 2
slurm-no-requeue: true

# squeue needs no accounting database. With one, sacct is lighter on a busy cluster.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 5

# Your site's values, where its defaults do not do:
# max-threads: 4 # if the nodes have fewer than the 8 cores that rules ask for
# default-resources:
#   slurm_account: my_lab
#   slurm_partition: compute
# set-resources:
#   build_index: {slurm_partition: gpu}
#   map_chunk: {slurm_partition: gpu}
#   windows: {slurm_partition: gpu}
#   verify: {slurm_partition: gpu}
#   genotype: {slurm_partition: gpu}
#   fold: {slurm_partition: gpu}
#   search_shard: {slurm_partition: gpu}
