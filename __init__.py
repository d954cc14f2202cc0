"""Lumel bakes lightmaps. The imports wait until they are needed, since the worker has this package without bpy."""


def register() -> None:
    from . import ui

    ui.register()


def unregister() -> None:
    from . import ui

    ui.unregister()
