"""Folders of small photographs, for the tests of the command line."""

import shutil

from PIL import Image

import makers


def photographs(folder, count, size=(120, 150)):
    folder.mkdir()
    for i in range(count):
        if i < 4:
            Image.fromarray(makers.picture(i, *size)).save(folder / f"{i:04}.png")
        else:
            shutil.copy(folder / f"{i % 4:04}.png", folder / f"{i:04}.png")
    return folder
