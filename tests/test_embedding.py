import os
import re
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest

import makers
import sparselets as sl

TESTS = Path(__file__).parent


@pytest.mark.parametrize(
    "name", ["v1-detector", "v1-rescoring", "v1-pure", "v2-nested", "v2-trained", "v2-dlib"]
)
def test_a_cpp_program_detects_what_python_does(tmp_path, name):
    program = os.environ.get("SPARSELETS_CONSUMER")
    if not program:
        pytest.skip("SPARSELETS_CONSUMER does not name a build of examples/embed")
    wide, model = makers.picture(3, 200, 260), TESTS / f"saved/{name}.npz"
    wide.tofile(tmp_path / "pixels")
    output = subprocess.check_output(
        [program, model, tmp_path / "pixels", "200", "250", "780"], text=True
    )
    rows = np.array([line.split() for line in output.splitlines()])
    found = sl.load(model).detect(wide[:, :250])
    assert rows[:, 0].tolist() == found.labels.tolist()
    np.testing.assert_array_equal(
        rows[:, 1:].astype(float), np.column_stack([found.scores, found.boxes])
    )


@pytest.mark.slow
def test_another_detectors_last_layer_keeps_its_results(capsys):
    runpy.run_path(str(TESTS.parent / "examples/last_layer.py"), run_name="__main__")
    exact, compressed, same = map(float, re.findall(r"([\d.]+)%", capsys.readouterr().out))
    assert compressed > exact - 1.5
    assert same > 95
