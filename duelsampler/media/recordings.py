"""Files of sound or video, read by FFmpeg. What a file holds counts, and not its ending."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from duelsampler.media.scales import Array, peak_of
from duelsampler.media.sounds import write_floats

# For each container that a browser plays, as FFmpeg reads it: how it writes it, and its content type.
_CONTAINERS = {
    "aac": ("adts", "aac"),
    "flac": ("flac", "flac"),
    "matroska": ("matroska", "webm"),
    "mov": ("mp4", "mp4"),
    "mp3": ("mp3", "mpeg"),
    "ogg": ("ogg", "ogg"),
    "wav": ("wav", "wav"),
}
_WEBM_CODECS = {"av1", "opus", "vorbis", "vp8", "vp9"}
_WAV_CODECS = {"pcm_u8", "pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_f32le"}  # that every browser plays
# Before version 19, a tag that is not UTF-8 would keep the file from opening.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
_STRAY_PACKETS = 2  # A tag at either end of an MP3 file may look like a damaged one.


@contextlib.contextmanager
def _opened(source: Path) -> Iterator[InputContainer]:
    """Only as one of those containers: FFmpeg would also follow a playlist to other files."""
    options = {"format_whitelist": ",".join(_CONTAINERS)}
    try:
        with av.open(source.absolute(), container_options=options, **_ANY_TAGS) as container:
            if not _played(container):
                raise ValueError(f"{source} has neither sound nor video.")
            yield container
    except av.FFmpegError as error:
        raise ValueError(f"{source} can't be played: {error.strerror}.") from error


def _played(container: InputContainer) -> list[av.VideoStream | av.AudioStream]:
    """A cover picture is no video."""
    videos = [video for video in container.streams.video if not video.disposition & av.stream.Disposition.attached_pic]
    return [*videos[:1], *container.streams.audio[:1]]


def _container(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]


def _frames(source: Path, container: InputContainer) -> Iterator[av.VideoFrame | av.AudioFrame]:
    good = bad = 0
    for packet in container.demux(_played(container)[0]):
        try:
            for frame in packet.decode():
                good += 1
                yield frame  # type: ignore[misc]
        except av.InvalidDataError:
            bad += 1
    if bad > _STRAY_PACKETS or not good:
        raise ValueError(f"{source} can't be played: it is {'damaged' if bad else 'empty'}.")


def kind_in(source: Path) -> str:
    """Audio or video. It reads only the header."""
    with _opened(source) as container:
        return _played(container)[0].type


def check(source: Path) -> None:
    """Decodes all of a sound, but only the first frame of a video, since the rest takes long."""
    with _opened(source) as container:
        for frame in _frames(source, container):
            if isinstance(frame, av.VideoFrame):
                break


def _samples(source: Path) -> tuple[int, Array]:
    """A sound's rate, and its floats as (frames, channels)."""
    with _opened(source) as container:
        floats = av.AudioResampler("flt")
        frames = [part for frame in _frames(source, container) for part in floats.resample(frame)]  # type: ignore[arg-type]
    return frames[0].rate, np.vstack([frame.to_ndarray().reshape(frame.samples, -1) for frame in frames])


def _remux(source: Path, file: Path) -> str:
    """Copies what is played, as it is encoded, but no tag, cover or subtitle. Returns the content type."""
    with _opened(source) as container:
        played, (muxer, subtype) = _played(container), _CONTAINERS[_container(container)]
        codecs = {stream.codec_context.codec.canonical_name for stream in played}
        if muxer == "matroska":
            muxer, subtype = ("webm", "webm") if codecs <= _WEBM_CODECS else ("matroska", "x-matroska")
        elif muxer == "mp4" and container.metadata.get("major_brand", "qt").startswith("qt"):
            muxer = "mov"
        with av.open(file, "w", muxer, container_options={"fflags": "+bitexact"}) as target:
            copies = {stream.index: target.add_stream_from_template(stream, opaque=True) for stream in played}
            for packet in container.demux(played):
                if packet.size:
                    packet.stream = copies[packet.stream_index]
                    target.mux(packet)
        return f"{played[0].type}/{subtype}"


def copy(source: Path, file: Path) -> tuple[str, float]:
    """Converts a WAV file that would clip or not play. Returns the content type and the `Media.peak`."""
    with _opened(source) as container:
        is_wav, codec = _container(container) == "wav", _played(container)[0].codec_context.name
    if not is_wav:
        check(source)
        return _remux(source, file), 1.0
    rate, floats = _samples(source)
    if (peak := peak_of(floats)) == 1 and codec in _WAV_CODECS:
        return _remux(source, file), peak
    write_floats(file, rate, floats / peak)
    return "audio/wav", peak


def turned_down(file: Path, gain: float) -> bytes:
    """As a WAV file."""
    rate, floats = _samples(file)
    write_floats(buffer := io.BytesIO(), rate, (floats * gain).clip(-1, 1))
    return buffer.getvalue()
