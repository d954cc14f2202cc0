"""Ray queries against the scene, through Embree."""
