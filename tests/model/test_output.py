import io
import sys

from sweeps import unpack_release

import perspray
from perspray.model.predict import predict_file
from perspray.settings import Table


def test_on_windows_standard_output_gets_the_same_bytes_as_a_file(tmp_path, monkeypatch):
    model, source = perspray.load(unpack_release(1, tmp_path) / "run"), tmp_path / "texts.csv"
    source.write_bytes('text\n"two\nlines"\npizza \N{SLICE OF PIZZA} caf\N{LATIN SMALL LETTER E WITH ACUTE}\n'.encode())
    predict_file(model, source, Table(), tmp_path / "out.csv")
    # So Python opens it there, when it is redirected.
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="cp1252", newline="\r\n"))
    predict_file(model, source, Table(), None)
    sys.stdout.flush()
    written = sys.stdout.buffer.getvalue()
    assert written == (tmp_path / "out.csv").read_bytes() and written.count(b"\r") == 3
