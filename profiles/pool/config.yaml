# Idle desktops, through HTCondor. Run it on the machine where `gpukit pool setup` ran. Needs gpukit's extra `pool`.
executor: gpukit-pool
jobs: 2000 # shards in the queue at once
seconds-between-status-checks: 1

resources:
  local_jobs: 2 # rules that are no shards run on this machine, so many at a time

# For a job that fails. HTCondor itself restarts one whose owner came back, any number of times.
retries: 2
