"""Internal: mapping, alignment records as columns, and coverage."""
