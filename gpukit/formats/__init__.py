"""Internal: readers and writers of file formats."""
