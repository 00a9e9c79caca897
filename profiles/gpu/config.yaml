# One machine with several GPUs: each GPU job gets a card to itself, and other rules fill the remaining cores.
cores: all

# Count cards across the run. The workflow then offers those in CUDA_VISIBLE_DEVICES, or all if it is not set.
# `--resources gpu=N` uses only the first N.
set-resource-scopes:
  gpu: global
