import csv
import json
import threading
from pathlib import Path

import numpy as np
import pytest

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
