"""Files for game engines: atlas pages, a glTF, a manifest and loaders."""
