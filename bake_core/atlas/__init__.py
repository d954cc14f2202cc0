"""Charts, their packing into pages, and the texels that they cover."""
