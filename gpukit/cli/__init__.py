"""Internal: the `gpukit` command, one module per subcommand."""
