"""Internal: choice of processor, caches of compiled code, mirrored arrays and workers."""
