import os
import time

from adapt.utils.once import forget_unused, made_once


def test_only_what_has_not_been_asked_for_is_forgotten(tmp_path):
    used, unused = (
        made_once(tmp_path / name, lambda path: path.write_text("x")) for name in ("a.onnx", "b.onnx")
    )
    for file in tmp_path.iterdir():
        os.utime(file, (time.time() - 40 * 86_400,) * 2)
    made_once(used, None)
    forget_unused(tmp_path, days=30)
    assert used.exists() and not unused.exists()
