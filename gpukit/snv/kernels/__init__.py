"""The work that is done for each read. All but `base_calls` is written once for the CPU and the GPU."""
