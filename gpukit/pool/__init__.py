"""Internal: a pool of idle desktops on HTCondor, and the executor that sends shards to it."""
