"""Keeps a bounded sample of served images with their answers. A request never waits for it.

A file's name starts with its rank, and the lowest are kept. So the folder is the only state, and several
workers can share it.
"""

import hashlib
import logging
import os
import queue
import shutil
import threading
from pathlib import Path

from serve.handlers.parsing import image_file
from serve.handlers.schemas import Classification
from serve.inference.images import format_of
from serve.inference.sample import sample_image
from serve.utils.captures import SHARES, captured_images

MAX_IMAGES, MAX_BYTES = 500, 2**30
"""Of each share."""
LARGEST_FILE = 32 * 2**20
WAITING = 16
ROOM_LEFT = 2**28
"""Bytes of the disk that are never used."""

logger = logging.getLogger(__name__)


class Capture:
    def __init__(self, folder: Path) -> None:
        self._random, self._informative = (_Share(folder / name) for name in SHARES)
        self._waiting: queue.Queue[tuple[bytes, Classification, float]] = queue.Queue(WAITING)
        self._probe, self._has_warned = sample_image(), False
        threading.Thread(target=self._work, daemon=True).start()

    def offer(self, body: bytes, answer: Classification, query_score: float) -> None:
        """One that comes while the disk is behind is let go."""
        if len(body) <= LARGEST_FILE and not self._waiting.full():
            self._waiting.put_nowait((body, answer, query_score))

    def wait(self) -> None:
        self._waiting.join()

    def _work(self) -> None:
        while True:
            body, answer, query_score = self._waiting.get()
            try:
                self._keep(image_file(body), answer, query_score)
            except OSError as error:
                if not self._has_warned:
                    logger.warning("Served images cannot be captured: %s", error)
                self._has_warned = True
            finally:
                self._waiting.task_done()

    def _keep(self, image: bytes, answer: Classification, query_score: float) -> None:
        if image == self._probe:
            return
        digest = hashlib.sha256(image).hexdigest()
        name = f"{digest[:16]}.{str(format_of(image)).lower()}"
        # The audit takes the lowest hashes too, so it becomes a random sample of the traffic.
        self._random.offer(int(digest[:8], 16), name, image, answer)
        self._informative.offer(round((1 - min(max(query_score, 0), 1)) * 0xFFFFFFFF), name, image, answer)


class _Share:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sizes: dict[str, int] = {}
        self._listed_at = -1

    def offer(self, rank: int, picture: str, image: bytes, answer: Classification) -> None:
        name = f"{rank:08x}-{picture}"
        self._folder.mkdir(parents=True, exist_ok=True)
        if self._listed_at != self._folder.stat().st_mtime_ns:  # Another process has changed it.
            self._sizes = {path.name: path.stat().st_size for path in captured_images(self._folder)}
            self._listed_at = self._folder.stat().st_mtime_ns
        sizes, total = self._sizes | {name: len(image)}, 0
        dropped = [
            one
            for at, one in enumerate(sorted(sizes))
            if (total := total + sizes[one]) > MAX_BYTES or at >= MAX_IMAGES
        ]
        if name in dropped or any(one.endswith(picture) for one in self._sizes):
            return
        if shutil.disk_usage(self._folder).free < ROOM_LEFT + len(image):
            raise OSError("the disk is nearly full")
        path, partial = self._folder / name, self._folder / f".partial-{os.getpid()}"
        path.with_suffix(".json").write_text(answer.model_dump_json(), encoding="utf-8")
        partial.write_bytes(image)
        partial.replace(path)
        for one in dropped:
            del sizes[one]
            (self._folder / one).unlink(missing_ok=True)
            (self._folder / one).with_suffix(".json").unlink(missing_ok=True)
        # One time in 16, the folder is listed again, for what other workers wrote in the same instant.
        self._sizes, self._listed_at = sizes, self._folder.stat().st_mtime_ns if picture[0] != "0" else -1
