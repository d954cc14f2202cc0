"""Charts and their packing into pages. It knows geometry only."""
