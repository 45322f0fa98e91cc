"""Generated stand-ins for the files that the manual's examples speak of."""

import hashlib
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy.io import savemat
from skimage.data import astronaut

import makers
from dlib_files import DlibDetector


def furnish(folder):
    """Writes the pictures, data sets and model files."""
    Image.fromarray(astronaut()[:500, :500]).save(folder / "photo.jpg")
    for i in range(3):
        save(makers.picture(i), folder / f"photos/{i}.jpg")
    for seed, name in enumerate(("faces.svm", "mine.svm")):
        (folder / name).write_bytes(DlibDetector(windows=1, seed=seed).content())
    voc_dataset(folder / "VOC2007", "test", ("car", "person"), 3)
    voc_dataset(folder / "boxes", "train", ("ring", "ring"), 6)
    pictures, labels = makers.scenes(5)
    lines = [f"{label}/{i}.jpg" for i, label in enumerate(labels)]
    for name in ("scenes", "Images"):
        for picture, line in zip(pictures, lines, strict=True):
            save(picture, folder / name / line)
    (folder / "TestImages.txt").write_text("\n".join(lines[::5]))
    del lines[::5]
    (folder / "TrainImages.txt").write_text("\n".join(lines))


def published_models(folder, paths):
    """Writes a small model under each published file's name, and returns their SHA-256 by path."""
    folder.mkdir(parents=True)
    hashes = {}
    for seed, path in enumerate(paths):
        file = folder / Path(path).name
        name = file.name.removesuffix("_final.mat")
        savemat(file, makers.matlab_model(makers.star(seed, name, parts=14, part_size=(3, 3))))
        hashes[path] = hashlib.sha256(file.read_bytes()).hexdigest()
    return hashes


def voc_dataset(folder, split, labels, count):
    """Each picture has a ring for each label."""
    for name in ("Annotations", "ImageSets/Main"):
        (folder / name).mkdir(parents=True)
    rng = np.random.default_rng(0)
    for i in range(count):
        canvas, objects = Image.fromarray(makers.picture(i) // 2), ""
        for column, label in enumerate(labels):
            x, y = 75 * column + rng.integers(3, 24), rng.integers(3, 65)
            box = [x, y, x + 48, y + 48]
            ImageDraw.Draw(canvas).ellipse(box, outline="white", width=5)
            objects += makers.voc_object(label, box)
        save(np.asarray(canvas), folder / f"JPEGImages/{i}.jpg")
        (folder / f"Annotations/{i}.xml").write_text(f"<annotation>{objects}</annotation>")
    (folder / f"ImageSets/Main/{split}.txt").write_text("\n".join(map(str, range(count))))


def save(picture, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture).save(path)
