"""What a bake gives besides the atlas: vertex colours, probes and warnings about the scene."""
