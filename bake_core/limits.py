"""The largest jobs that Lumel takes on. Past them it refuses at once, rather than running out of memory."""

LARGEST_PAGE = 16_384  # texels a side
MOST_PAGES = 256
MOST_TEXELS = LARGEST_PAGE**2  # on all pages
MOST_RECEIVING_TRIANGLES = 20_000_000
MOST_PROBES = 250_000
