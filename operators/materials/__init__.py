"""Node trees to pixels, for reading and for export."""
