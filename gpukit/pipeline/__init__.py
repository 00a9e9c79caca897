"""Internal: what the Snakemake workflow calls to plan a run and to do its jobs."""
