"""Internal: the HTML reports."""
