"""The manual's tracking recipe, on three people who drift across a clip."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import sparselets as sl
from sparselets.boxes import overlaps
from sparselets.images import image_size
from sparselets.io.video import Frame, VideoWriter

pytest.importorskip("trackers")
pytest.importorskip("av")

PAGE = Path(__file__).parent.parent / "docs/counting.md"


def is_in_full_view(box, everything, image):
    width, height = box[2:] - box[:2]
    inside = (box[:2] > 10).all() and (box[2:] + 10 < image_size(image)[::-1]).all()
    alone = np.count_nonzero(overlaps(box[None], everything)) == 1
    return inside and alone and height > max(100, 2.3 * width)


def test_the_recipe_counts_each_person_once(data, tmp_path, monkeypatch):
    cache = Path(os.environ["SPARSELETS_CACHE"], "voc2007")
    shutil.copytree(data / "models/release4/voc2007", cache, copy_function=shutil.copyfile)
    monkeypatch.chdir(tmp_path)
    images, truths = sl.read_dataset(data / "VOC2007", "test")
    people = [
        Image.open(image).crop(tuple(box + np.array([-15, -15, 15, 15])))
        for image, truth in zip(images, truths, strict=True)
        for box in truth.boxes[truth.is_class("person") & ~truth.difficult]
        if is_in_full_view(box, truth.boxes, image)
    ]
    clip = VideoWriter("clip.mp4")
    for number in range(10):
        frame = Image.new("RGB", (480, 260), "grey")
        for place, person in enumerate(people[:3] if number else ()):
            frame.paste(ImageOps.contain(person, (130, 216)), (20 + 150 * place + 3 * number, 20))
        clip.write(Frame(number, number / 25, 1 / 25, np.asarray(frame)))
    clip.finish()
    (recipe,) = re.findall(r"```py\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    names = {}
    exec(recipe, names)
    assert len(names["people"]) == 3
    assert (names["picture"] != names["frame"].pixels).any()
