"""Prints an image as a .npy array, top row first, using readers that are not Blender's.

It is a program of its own because their libraries clash with those that Blender has loaded.
"""

import io
import sys

import numpy as np


def read(path):
    if path.endswith(".exr"):
        import OpenEXR

        return next(iter(OpenEXR.File(path).channels().values())).pixels[..., :3]
    if path.endswith(".hdr"):
        import cv2

        return cv2.imread(path, cv2.IMREAD_UNCHANGED)[..., ::-1]
    from PIL import Image

    return np.asarray(Image.open(path)) / 255


if __name__ == "__main__":
    array = io.BytesIO()
    np.save(array, read(sys.argv[1]))
    sys.stdout.buffer.write(array.getvalue())
