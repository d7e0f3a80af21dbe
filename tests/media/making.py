"""Real files of sound and video, each with a telling title."""

import av
import numpy as np

SECRET = "the good one"
RATE = 48000


def recording(path, codec, hertz=400, level=0.3, video=None, seconds=1):
    with av.open(str(path), "w") as file:
        file.metadata["title"] = SECRET
        sound, film = file.add_stream(codec, rate=RATE, layout="mono"), video and file.add_stream(video, rate=10)
        sound.metadata["title"] = SECRET
        if film:
            film.width, film.height = 64, 48
            for shade in range(10 * seconds):
                file.mux(film.encode(av.VideoFrame.from_ndarray(np.full((48, 64, 3), 9 * shade, np.uint8))))
            file.mux(film.encode())
        samples = level * np.sin(2 * np.pi * hertz * np.arange(seconds * RATE) / RATE)
        frame = av.AudioFrame.from_ndarray(np.float32([samples]), format="fltp", layout="mono")
        frame.rate, frame.pts = RATE, 0
        file.mux([*sound.encode(frame), *sound.encode()])
    return path


def decoded(path, kind="audio"):
    with av.open(str(path)) as file:
        return np.hstack([frame.to_ndarray() for frame in file.decode(**{kind: 0})])
