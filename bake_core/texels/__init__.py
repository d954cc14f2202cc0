"""From an atlas to light: tiles of texels, their sample points, and the layers baked for them."""
