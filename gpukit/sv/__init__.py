"""Internal: from alignments to structural variants and copy number."""
