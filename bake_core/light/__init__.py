"""Light at plain sample points: lamps, sky, patches, radiosity and the gather."""
