"""What is particular to each format of labels."""

import json

import numpy as np
import pytest
from PIL import Image

import makers
import sparselets as sl
from label_files import OBJECTS, coco_json, flat, imglab_xml, labelme_json, picture, write

BOX = [10, 5, 30, 25]
CAT = [("cat", *BOX)]


def read(root, text, name):
    (annotation,) = sl.read_dataset(flat(root, text, name))[1]
    return annotation


def boxes(root, text, name):
    return read(root, text, name).boxes.round(4).tolist()


def coco(*changes):
    document = json.loads(coco_json({"a": CAT * len(changes)}))
    for item, change in zip(document["annotations"], changes, strict=True):
        item.update(change)
    return json.dumps(document)


@pytest.mark.parametrize("turn", range(1, 9))
def test_imglab_boxes_follow_the_picture_when_exif_turns_it(tmp_path, turn):
    pixels = np.zeros((40, 80), np.uint8)
    pixels[5:15, 10:30] = 255
    exif = Image.Exif()
    exif[274] = turn
    Image.fromarray(pixels).save(tmp_path / "a.jpg", exif=exif, quality=100)
    text = imglab_xml({"a": [("cat", 10, 5, 30, 15)]}).replace(
        "<image ", "<image width='80' height='40' "
    )
    (image,), (truth,) = sl.read_dataset(write(tmp_path / "x.xml", text))
    white = Image.fromarray(sl.read_image(image)[..., 0] > 128).getbbox()
    assert truth.boxes.tolist() == [list(white)]


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_imglab_names_are_as_typed_under_its_latin_1_header(tmp_path, encoding):
    picture(tmp_path / "é.jpg")
    name = "Tür & Tor" if encoding == "utf-8" else "Tür"
    text = "<?xml version='1.0' encoding='ISO-8859-1'?>" + imglab_xml({"é": [(name, *BOX)]})
    (tmp_path / "x.xml").write_text(text, encoding)
    assert sl.read_dataset(tmp_path)[1][0].labels.tolist() == [name]


TURNED = "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("x.json", coco({"bbox": [10, 15, 40, 10], "attributes": {"rotation": 270}})),
        ("a.xml", f"<annotation>{makers.voc_object('cat', (11, 16, 50, 25), TURNED)}</annotation>"),
        (
            "a.xml",
            "<annotation><object><name>cat</name><robndbox><cx>30</cx><cy>20</cy><w>40</w>"
            "<h>10</h><angle>1.5707963</angle></robndbox></object></annotation>",
        ),
        (
            "x.xml",
            "<annotations><image name='a.jpg'><box label='cat' xtl='10' ytl='15' xbr='50' "
            "ybr='25' rotation='90'/></image></annotations>",
        ),
        ("a.txt", "35 0 35 40 25 40 25 0 storage tank"),
    ],
)
def test_a_turned_rectangle_gives_the_box_around_it(tmp_path, name, text):
    assert boxes(tmp_path, text, name) == [[25, 0, 35, 40]]


def test_cvat_shapes_and_declared_classes(tmp_path):
    names = "".join(f"<label><name>{name}</name></label>" for name in "Kk")
    text = (
        f"<annotations><meta><job><labels>{names}</labels></job></meta><image name='a.jpg'>"
        "<polygon label='K' points='10,5;30,9;12,25'/><tag label='k'/>"
        "<ellipse label='k' cx='20' cy='20' rx='5' ry='5' rotation='45'>"
        "<attribute name='difficult'>true</attribute></ellipse>"
        "<points label='k' points='1,1'/></image></annotations>"
    )
    with pytest.warns(match="points and lines left out: 1"):
        truth = read(tmp_path, text, "x.xml")
    assert truth.boxes.tolist() == [BOX, [15, 15, 25, 25]]
    assert (truth.labels.tolist(), truth.difficult.tolist()) == (["K", "k"], [False, True])


def test_cvat_tracks_label_the_frames_of_a_video(tmp_path):
    picture(tmp_path / "images/frame_000007.PNG")
    box = "<box frame='{}' outside='{}' xtl='10' ytl='5' xbr='30' ybr='25'/>"
    track = f"<track label='cat'>{box.format(7, 0)}{box.format(8, 1)}</track>"
    (truth,) = sl.read_dataset(write(tmp_path / "x.xml", f"<annotations>{track}</annotations>"))[1]
    assert (truth.boxes.tolist(), truth.labels.tolist()) == ([BOX], ["cat"])


def test_labelme_shapes(tmp_path):
    shapes = [
        {"label": "cat", "points": [[10, 5], [12, 9], [11, 9]], "group_id": 0},
        {"label": "cat", "points": [[28, 20], [30, 25], [29, 25]], "group_id": 0},
        {"label": "dog", "points": [[50, 20], [53, 24]], "shape_type": "circle"},
        {"label": "eye", "points": [[1, 1]], "shape_type": "point"},
    ]
    with pytest.warns(match="points and lines left out: 1"):
        assert boxes(tmp_path, labelme_json([], shapes=shapes), "a.json") == [BOX, [45, 15, 55, 25]]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMy boxes\r\n\r\nFile;Label;X Min;Y Min;X Max;Y Max\r\n;;\r\na.jpg;cat;10,0;5;30;25",
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name\ncat,10,5,20,20,a.jpg",
        ',image, class, x_center, y_center, width, height\n0,"a.jpg", cat, 20, 15, 20, 20',
        "ImageID\tLabelName\tXMin\tXMax\tYMin\tYMax\na\tcat\t0.125\t0.375\t0.125\t0.625",
        "image,class,x1,y1,x2,y2,x3,y3,x4,y4\na.jpg,cat,10,9,20,5,30,9,20,25",
        "/somewhere/else/a.jpg,10,5,30,25,cat",
    ],
)
def test_tables_as_tools_and_people_write_them(tmp_path, text):
    truth = read(tmp_path, text, "x.csv")
    assert (truth.boxes.tolist(), truth.labels.tolist()) == ([BOX], ["cat"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,bbox\na.jpg,[1 2 3 4]", "no header names the columns"),
        ("image,x1,y1,x2,y2\na.jpg,1,2,3,4,5", "line 2: expected 5 cells, got 6"),
        ("image,x1,y1,x2,y2\na.jpg,1,2,,4", "line 2: the box's right is ''"),
        ("image,species,x1,y1,x2,y2\na.jpg,cat,1,2,3,4", "no column is called class; if 'species'"),
        ("image,x,y,w,h\na.jpg,.5,.5,.2,.2", "fractions under x and y may be"),
        ("image,x1,y1,x2,y2\n,1,2,3,4", "line 2: it names no image"),
    ],
)
def test_bad_tables_are_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=rf"x\.csv: {message}"):
        sl.read_dataset(flat(tmp_path, text, "x.csv") / "x.csv")


def test_a_table_of_detections_is_not_taken_for_labels(tmp_path):
    with pytest.raises(ValueError, match="no data set"):
        read(tmp_path, "image,label,score,x1,y1,x2,y2\na.jpg,cat,1,1,2,3,4", "found.csv")


@pytest.mark.parametrize(
    "rest", ["", "0,9", ".2 .3 2", ".2 .3 2 0 0 0", ".2 .3 1 .3 .4 1", ".2 .3 2 .2 .4 1 .3 .3 2"]
)
def test_what_follows_a_yolo_box_does_not_move_it(tmp_path, rest):
    assert boxes(tmp_path, f"0 0,25 0,375 0,25 0,5 {rest}", "a.txt") == [BOX]


def test_keypoints_without_visibility_need_to_be_declared(tmp_path):
    line = "0 .75 .5 .25 .5 .7 .4 .8 .6 .7 .6"
    with pytest.raises(ValueError, match="polygons, or boxes with keypoints"):
        read(tmp_path, line, "a.txt")
    write(tmp_path / "data.yaml", "names: [cat]\nkpt_shape: [3, 2]")
    assert boxes(tmp_path, line, "a.txt") == [[50, 10, 70, 30]]
    write(tmp_path / "data.yaml", "names: [cat]\ntask: segment")
    assert boxes(tmp_path, line, "a.txt") == [[20, 16, 64, 24]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bbox": [0.1, 0.1, 0.5, 0.5]}, "fractions"),
        ({"bbox": [50, 20, 70, 35]}, "two corners"),
        ({"bbox": [4, 4, 20, 20], "area": 256}, "two corners"),
    ],
)
def test_coco_boxes_in_another_convention_are_refused(tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, coco(change), "x.json")


def test_an_empty_coco_box_is_its_outline_or_is_left_out(tmp_path):
    text = coco({"bbox": []}, {"bbox": [], "segmentation": [[10, 5, 30, 5, 20, 25]]})
    with pytest.warns(match="empty boxes left out: 1"):
        assert boxes(tmp_path, text, "x.json") == [BOX]


def test_coco_categories_that_differ_in_case_stay_apart(tmp_path):
    text = coco_json({"a": OBJECTS["train"]["a"]}).replace("dog", "Cat")
    assert read(tmp_path, text, "x.json").labels.tolist() == ["cat", "Cat"]


def test_a_comma_in_a_yolo_line_never_groups_thousands(tmp_path):
    assert boxes(tmp_path, "0 0,500 0,500 1,000 0,500", "a.txt") == [[0, 10, 80, 30]]


def test_a_row_without_its_class_is_named(tmp_path):
    text = "filename,class,xmin,ymin,xmax,ymax\na.jpg,cat,1,2,30,20\na.jpg,,5,6,30,20\n"
    with pytest.raises(ValueError, match="line 3: the box has no class"):
        read(tmp_path, text, "x.csv")
