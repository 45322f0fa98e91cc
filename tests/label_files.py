"""One small data set, and writers of it in every format and layout."""

import json

from PIL import Image

import makers

WIDTH, HEIGHT = 80, 40
CLASSES = ["cat", "dog"]
OBJECTS = {
    "train": {"a": [("cat", 10, 5, 30, 25), ("dog", 60, 20, 90, 40)], "b c": []},
    "val": {"a": [("dog", 0, 0, 20, 10)]},
}


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def picture(path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (WIDTH, HEIGHT)).save(path, **options)


def voc_xml(objects, extra=""):
    rows = [makers.voc_object(name, (x + 1, y + 1, x2, y2)) for name, x, y, x2, y2 in objects]
    return f"<annotation>{extra}{''.join(rows)}</annotation>"


def yolo_text(objects):
    return "".join(
        f"{CLASSES.index(name)} {(x + x2) / 2 / WIDTH} {(y + y2) / 2 / HEIGHT} "
        f"{(x2 - x) / WIDTH} {(y2 - y) / HEIGHT}\n"
        for name, x, y, x2, y2 in objects
    )


def coco_json(images, prefix=""):
    return json.dumps(
        {
            "images": [
                {"id": i, "file_name": f"{prefix}{stem}.jpg", "width": WIDTH, "height": HEIGHT}
                for i, stem in enumerate(images)
            ],
            "categories": [{"id": 7 + i, "name": name} for i, name in enumerate(CLASSES)],
            "annotations": [
                {"image_id": i, "category_id": 7 + CLASSES.index(n), "bbox": [x, y, x2 - x, y2 - y]}
                for i, objects in enumerate(images.values())
                for n, x, y, x2, y2 in objects
            ],
        }
    )


def imglab_xml(images, prefix=""):
    rows = []
    for stem, objects in images.items():
        boxes = [
            f"<box left='{x}' top='{y}' width='{x2 - x}' height='{y2 - y}'><label>{n}</label></box>"
            for n, x, y, x2, y2 in objects
        ]
        rows.append(f"<image file='{prefix}{stem}.jpg'>{''.join(boxes)}</image>")
    return f"<dataset><images>{''.join(rows)}</images></dataset>"


def labelme_json(objects, **more):
    shapes = [
        {"label": name, "points": [[x2, y], [x, y2]], "shape_type": "rectangle"}
        for name, x, y, x2, y2 in objects
    ]
    return json.dumps({"shapes": shapes, "imagePath": "stale.jpg"} | more)


def dota_text(objects):
    rows = [f"{x} {y} {x2} {y} {x2} {y2} {x} {y2} {name} 0\n" for name, x, y, x2, y2 in objects]
    return "imagesource:drone\ngsd:null\n" + "".join(rows)


def cvat_xml(images, prefix=""):
    rows = []
    for stem, objects in images.items():
        boxes = [
            f"<box label='{n}' xtl='{x}' ytl='{y}' xbr='{x2}' ybr='{y2}'/>"
            for n, x, y, x2, y2 in objects
        ]
        rows.append(f"<image name='{prefix}{stem}.jpg'>{''.join(boxes)}</image>")
    return f"<annotations>{''.join(rows)}</annotations>"


def csv_text(images, prefix=""):
    rows = [
        f"{prefix}{stem}.jpg,{WIDTH},{HEIGHT},{','.join(map(str, row))}\n"
        for stem, objects in images.items()
        for row in objects or [("",) * 5]
    ]
    return "filename,width,height,class,xmin,ymin,xmax,ymax\n" + "".join(rows)


FOR_EACH_IMAGE = {"voc": voc_xml, "yolo": yolo_text, "labelme": labelme_json, "dota": dota_text}
FOR_MANY_IMAGES = {"coco": coco_json, "imglab": imglab_xml, "cvat": cvat_xml, "csv": csv_text}
YAML = "train: {0}\nval: {1}\ntest:\nnames: {2}\n"
# For each layout: its images' folder, its file for each image or each split, and other files.
LAYOUTS = {
    "voc": (
        "JPEGImages/{split}",
        "Annotations/{split}/{stem}.xml",
        {"ImageSets/Main/train.txt": "train/a\ntrain/b c", "ImageSets/Main/val.txt": "val/a"},
    ),
    "voc roboflow": ("{split}", "{split}/{stem}.xml", {}),
    "voc kaggle": ("images/{split}", "annotations/{split}/{stem}.xml", {}),
    "coco": (
        "{split}2017",
        "annotations/instances_{split}2017.json",
        {"annotations/captions_val2017.json": '{"images": [], "annotations": []}'},
    ),
    "coco roboflow": ("{split}", "{split}/_annotations.coco.json", {}),
    "coco cvat": ("images/{split}", "annotations/instances_{split}.json", {}),
    "coco fiftyone": ("{split}/data", "{split}/labels.json", {}),
    "yolo": (
        "images/{split}",
        "labels/{split}/{stem}.txt",
        {
            "pets.yaml": "path: ../datasets/pets\n"
            + YAML.format("images/train", "images/val", "\n  0: cat\n  1: dog")
        },
    ),
    "yolo roboflow": (
        "{split}/images",
        "{split}/labels/{stem}.txt",
        {"data.yaml": YAML.format("../train/images", "../val/images", "['cat', 'dog']")},
    ),
    "yolo from another machine": (
        "{split}/images",
        "{split}/labels/{stem}.txt",
        {"data.yaml": YAML.format(r"C:\pets\train\images", "/content/val/images", "[cat, dog]")},
    ),
    "yolo darknet": (
        "obj_{split}_data",
        "obj_{split}_data/{stem}.txt",
        {
            "obj.names": "cat\r\ndog\r\n",
            "train.txt": "data/obj_train_data/a.jpg\ndata/obj_train_data/b c.jpg",
            "val.txt": "data/obj_val_data/a.jpg",
        },
    ),
    "yolo classes": ("images/{split}", "labels/{split}/{stem}.txt", {"classes.txt": "cat\ndog"}),
    "yolo any names": ("Fotos/{split}", "Boxen/{split}/{stem}.txt", {"x.names": "cat\ndog"}),
    "yolo stale yaml": (
        "{split}_pics",
        "{split}_boxes/{stem}.txt",
        {"data.yaml": YAML.format("/gone/one", "/gone/two", "[cat, dog]")},
    ),
    "yolo darknet data": (
        "x/{split}ish",
        "x/{split}ish/{stem}.txt",
        {
            "cfg/pets.data": "classes= 2\ntrain = one.txt\nvalid=two.txt\nnames = cfg/pets.names",
            "cfg/pets.names": "cat\ndog",
            "cfg/coco.names": "person",
            "one.txt": "x/trainish/a.jpg\nx/trainish/b c.jpg",
            "two.txt": "./x/valish/a.jpg",
        },
    ),
    "voc in a wrapper": (
        "kit/2007/JPEGImages/{split}",
        "kit/2007/Annotations/{split}/{stem}.xml",
        {
            "kit/2007/ImageSets/Main/train.txt": "train/a\ntrain/b c",
            "kit/2007/ImageSets/Main/val.txt": "val/a",
            "kit/2007/ImageSets/Layout/test.txt": "train/a",
        },
    ),
    "imglab": ("{split}", "{split}.xml", {}),
    "imglab in split folders": ("{split}_imgs", "{split}_imgs/data.xml", {}),
    "labelme": ("{split}", "{split}/{stem}.json", {}),
    "labelme apart": ("{split}/shots", "{split}/outlines/{stem}.json", {}),
    "dota": ("{split}/images", "{split}/labelTxt-v1.0/{stem}.txt", {}),
    "cvat": ("{split}/images", "{split}/annotations.xml", {}),
    "csv": ("images/{split}", "data/{split}_labels.csv", {}),
    "csv roboflow": ("{split}", "{split}/_annotations.csv", {}),
}


def dataset(root, layout):
    images, labels, others = LAYOUTS[layout]
    kind = layout.split()[0]
    for split, members in OBJECTS.items():
        for stem, objects in members.items():
            picture(root / images.format(split=split) / f"{stem}.jpg")
            if kind in FOR_EACH_IMAGE:
                text = FOR_EACH_IMAGE[kind](objects)
            else:
                text = FOR_MANY_IMAGES[kind](members, f"{split}/" * (layout == "imglab"))
            write(root / labels.format(split=split, stem=stem), text)
    for name, text in others.items():
        write(root / name, text)
    return root


def contents(images, annotations):
    return {
        image.stem: [(n, *box) for n, box in zip(a.labels, a.boxes.round(6).tolist(), strict=True)]
        for image, a in zip(images, annotations, strict=True)
    }


def flat(root, text, name="a.xml"):
    picture(root / "a.jpg")
    write(root / name, text)
    return root
