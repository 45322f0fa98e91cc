import csv
import json
import os
import threading
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import makers
import sparselets as sl
from sparselets.cli import batch, jobs
from sparselets.io.video import read_frames

av = pytest.importorskip("av")

PICTURE = makers.picture(0, 96, 128)


@pytest.fixture(autouse=True)
def _desk(tmp_path, monkeypatch, detector):
    monkeypatch.chdir(tmp_path)
    detector.save("model.npz")


def clip(name, count=12, turn=0, mirror=False, sound=0):
    """Ten frames a second, and `sound` seconds of silence."""
    options = {"movflags": "faststart"} if name.endswith("mp4") else {}
    with av.open(name, "w", options=options) as container:
        container.metadata["title"] = "cafe"
        stream = container.add_stream("mpeg4", rate=10, width=128, height=96, bit_rate=1 << 21)
        stream.codec_context.gop_size = 1
        if turn or mirror:
            if not hasattr(stream, "set_display_rotation"):
                pytest.skip("this PyAV cannot write a rotation")
            stream.set_display_rotation(turn, hflip=mirror)
        audio = container.add_stream("aac", rate=8000, layout="mono") if sound else None
        for i in range(count):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(PICTURE, i, axis=1))))
        container.mux(stream.encode(None))
        if audio:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound), "f4"), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux([*audio.encode(silence), *audio.encode(None)])
    return Path(name)


def records(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts"])
@pytest.mark.parametrize("sound", [0, 3])
def test_frames_have_their_numbers_and_times(name, sound):
    frames = list(read_frames(clip(name, sound=sound)))
    assert [frame.number for frame in frames] == list(range(12))
    assert np.diff([frame.time for frame in frames[1:]]) == pytest.approx(0.1)
    assert frames[0].time == 0
    sent = np.array([np.roll(PICTURE, i, axis=1) for i in range(12)], int)
    nearest = [np.abs(sent - frame.pixels).sum(axis=(1, 2, 3)).argmin() for frame in frames]
    assert nearest == list(range(12))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_title_in_another_encoding_changes_nothing(name):
    path = clip(name)
    clean = [frame.pixels for frame in read_frames(path)]
    assert b"cafe" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"cafe", "café".encode("latin-1"), 1))
    assert np.array_equal([frame.pixels for frame in read_frames(path)], clean)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_a_phones_rotation_is_applied(quarters, mirror):
    (stored,) = read_frames(clip("plain.mp4", 1))
    (shown,) = read_frames(clip("turned.mp4", 1, 90 * quarters, mirror))
    expected = np.rot90(stored.pixels, quarters)
    np.testing.assert_array_equal(shown.pixels, expected[:, ::-1] if mirror else expected)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
@pytest.mark.parametrize("between_frames", [False, True])
def test_a_clip_cut_short_gives_its_frames_and_an_error(run, name, between_frames):
    path = clip(name)
    whole = records(run("detect", "model.npz", path, "--json").stdout)
    with av.open(name) as container:
        seventh = list(container.demux())[6]
    path.write_bytes(path.read_bytes()[: seventh.pos + (0 if between_frames else 200)])
    result = run("detect", "model.npz", path, "--json", "--draw", "out", status=1)
    assert records(result.stdout) == whole[:6]
    assert name in result.stderr
    assert "cut short" in result.stderr
    assert len(list(read_frames(f"out/{name}.result.mp4"))) == 6


def test_records_and_the_drawn_video(run, detector):
    frames = list(read_frames(clip("a.mp4", turn=90)))
    written = records(run("detect", "model.npz", "a.mp4", "--json", "--draw", "b.mp4").stdout)
    for frame, record, drawn in zip(frames, written, read_frames("b.mp4"), strict=True):
        assert (record["frame"], record["time"]) == pytest.approx((frame.number, frame.time))
        scores = [item["score"] for item in record["detections"]]
        assert scores == pytest.approx(detector.detect(frame.pixels).scores, abs=1e-5)
        assert (drawn.time, drawn.pixels.shape) == (pytest.approx(frame.time), (128, 96, 3))
    rows = list(
        csv.DictReader(run("detect", "model.npz", "a.mp4", "--format", "csv").stdout.split())
    )
    assert (rows[-1]["frame"], rows[-1]["time"]) == ("11", "1.1")
    assert (
        "both an input" in run("detect", "model.npz", "a.mp4", "--draw", "a.mp4", status=1).stderr
    )


def test_counts_have_a_row_for_every_frame(run):
    written = records(
        run("detect", "model.npz", clip("a.mp4"), "--json", "--counts", "n.csv").stdout
    )
    header, *rows = Path("n.csv").read_text().splitlines()
    assert header == "image,blob,frame,time"
    assert rows == [f"a.mp4,{len(r['detections'])},{r['frame']},{r['time']}" for r in written]


def test_a_video_that_cannot_be_saved_or_read(run):
    Path("out/a.mp4.result.mp4").mkdir(parents=True)
    Path("b.mov").write_text("words")
    result = run("detect", "model.npz", "b.mov", clip("a.mp4"), "--json", "--draw", "out", status=1)
    assert len(records(result.stdout)) == 12
    assert "b.mov: not a video" in result.stderr
    assert "cannot save the picture of a.mp4" in result.stderr


@pytest.mark.parametrize(("drawing", "scans"), [((), 13), (("--draw", "b.mp4"), 20)])
def test_a_run_resumes_within_a_video_unless_it_draws(run, monkeypatch, drawing, scans):
    words = ("--threads", 1, "detect", "model.npz", clip("a.mp4"), "--json")
    whole, seen, analyse = run(*words).stdout, [], jobs.Detect.analyse

    def interrupted(self, pixels):
        if len(pixels) > 1:
            seen.append(1)
            if len(seen) == 8:
                raise KeyboardInterrupt
        return analyse(self, pixels)

    monkeypatch.setattr(jobs.Detect, "analyse", interrupted)
    run(*words, *drawing, "-o", "out.jsonl", status=1)
    run(*words, *drawing, "-o", "out.jsonl")
    assert (Path("out.jsonl").read_text(), len(seen)) == (whole, scans)


def test_quick_frames_go_to_the_worker_threads_in_order(monkeypatch):
    monkeypatch.setattr(batch, "_BRIEF_SECONDS", np.inf)
    sl.set_num_threads(2)
    if sl.get_num_threads() < 2:
        pytest.skip("needs two cores")
    path = clip("a.mp4")
    done = list(batch.run_frames(lambda _: threading.current_thread(), read_frames(path), path))
    assert [frame.number for frame, _ in done] == list(range(12))
    assert threading.main_thread() not in [thread for _, thread in done[1:]]


def coded(name, codec, container=None, ticks=range(20), subtitle=None, muxer=None, **options):
    """A frame at each of the `ticks`, of which a second has 25."""
    with av.open(name, "w", container, options=muxer or {}) as file:
        stream = file.add_stream(codec, rate=25, width=128, height=96, options=options)
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if subtitle:
            Path("words.srt").write_text(f"1\n00:00:0{subtitle},000 --> 00:00:09,000\nGate\n")
            with av.open("words.srt") as words:
                text = file.add_stream_from_template(words.streams[0])
                text.time_base = Fraction(1, 1000)
                packet = next(words.demux())
                packet.stream = text
                file.mux(packet)
        for tick in ticks:
            frame = av.VideoFrame.from_ndarray(np.roll(PICTURE, tick, axis=1))
            frame.pts, frame.time_base = tick, Fraction(1, 25)
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return Path(str(name))


@pytest.mark.parametrize(
    ("name", "codec", "container"),
    [
        ("a.avi", "libx264", None),
        ("a.avi", "mpeg4", None),
        ("a.asf", "mpeg4", None),
        ("a.264", "libx264", "h264"),
        ("a.m2v", "mpeg2video", None),
        ("a.MJPG", "mjpeg", "mjpeg"),
        ("a.y4m", "rawvideo", None),
        ("camera.rec", "mpeg4", "mp4"),
        ("camera", "mpeg2video", "mpegts"),
    ],
)
def test_any_video_gives_every_frame_at_its_time(run, name, codec, container):
    path = coded(name, codec, container, **({} if codec == "mjpeg" else {"bf": "2"}))
    written = records(run("detect", "model.npz", path, "--json").stdout)
    assert [record["time"] for record in written] == pytest.approx(np.arange(20) / 25)


def test_text_and_pictures_under_unknown_suffixes_are_no_videos(run):
    Path("notes.txt").write_text("words\n" * 999)
    Image.fromarray(PICTURE).save("photo.bin", "JPEG")
    result = run("detect", "model.npz", "notes.txt", "photo.bin", "--json", status=1)
    assert "notes.txt: not an image" in result.stderr
    assert list(json.loads(result.stdout)) == ["image", "detections"]


def test_times_rise_through_joined_recordings():
    path = coded("a.m2v", "mpeg2video", "vob")
    path.write_bytes(path.read_bytes() * 2)
    assert [frame.time for frame in read_frames(path)] == pytest.approx(np.arange(40) / 25)


@pytest.mark.parametrize("live", ["0", "1"])
@pytest.mark.parametrize(("name", "codec"), [("a.webm", "libvpx"), ("a.mkv", "mpeg4")])
def test_lost_frames_are_an_error_and_pauses_are_not(name, codec, live):
    ticks = [*range(10), *range(60, 70)]
    path = coded(name, codec, ticks=ticks, muxer={"live": live}, g="5")
    assert [frame.time for frame in read_frames(path)] == pytest.approx(np.divide(ticks, 25))
    with av.open(name) as container:
        at = list(container.demux())[7].pos - 8
    whole = path.read_bytes()
    for filling in (bytes(64), b"junk" * 16, b""):
        path.write_bytes(whole[:at] + filling + whole[at + 64 :])
        read = []
        with pytest.raises(ValueError, match="damaged"):
            read.extend(read_frames(path))
        assert 6 <= len(read) < 20


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.avi", "mjpeg"), ("a.flv", "flv"), ("a.ts", "libx264"), ("a.m2ts", "libx264")],
)
def test_frames_that_ffmpeg_skips_are_an_error(name, codec):
    path = coded(name, codec, ticks=[*range(10), *range(60, 70)], g="5")
    with av.open(name) as container:
        places = [packet.pos for packet in container.demux()]
    whole = path.read_bytes()
    path.write_bytes(whole + bytes(999))  # as a recorder that reserves its space leaves it
    assert len(list(read_frames(path))) == 20
    start, stop = places[7] - 8 * (name == "a.avi"), places[9] - 8 * (name == "a.avi")
    path.write_bytes(whole[:start] + bytes(stop - start) + whole[stop:])
    read = []
    with pytest.raises(ValueError, match=r"damaged|cut short"):
        read.extend(read_frames(path))
    assert 6 <= len(read) < 20


def test_an_avi_that_was_written_to_a_pipe_is_sound():
    with open("a.avi", "wb") as file:
        coded(SimpleNamespace(write=file.write), "mpeg4", "avi")
    assert len(list(read_frames("a.avi"))) == 20


def test_a_flv_whose_writer_left_the_headers_out_of_its_lengths_is_sound():
    path = coded("a.flv", "flv")
    content, at = bytearray(path.read_bytes()), 13
    while at < len(content):
        length = int.from_bytes(content[at + 1 : at + 4])
        at += 11 + length + 4
        content[at - 4 : at] = length.to_bytes(4)
    path.write_bytes(content)
    assert len(list(read_frames(path))) == 20


@pytest.mark.parametrize("start", ["0", "5"])
def test_a_subtitle_may_outlast_the_pictures(start):
    assert len(list(read_frames(coded("a.mkv", "mpeg4", subtitle=start)))) == 20


def test_an_interrupted_run_leaves_the_previous_video(run, monkeypatch):
    words = ("--threads", 1, "detect", "model.npz", clip("a.mp4"), "--draw", "b.mp4")
    run(*words)
    before, seen, analyse = Path("b.mp4").read_bytes(), [], jobs.Detect.analyse

    def interrupted(self, pixels):
        seen.append(Path("b.mp4").read_bytes())
        if len(seen) == 11:
            raise KeyboardInterrupt
        return analyse(self, pixels)

    monkeypatch.setattr(jobs.Detect, "analyse", interrupted)
    run(*words, status=1)
    assert {*seen, Path("b.mp4").read_bytes()} == {before}
    assert sorted(os.listdir()) == ["a.mp4", "b.mp4", "model.npz"]
