"""Files that are joined, mislabelled or damaged."""

import io
import struct

import av
import numpy as np
import pytest
import soundfile

from lit_bwe import audio
from lit_bwe.errors import UserError

LIST = b"LIST\x12\0\0\0INFOISFT\5\0\0\0tool\0\0"
TRAILERS = {
    "nothing": b"",
    "list": LIST,
    "odd chunk": b"abcd\3\0\0\0xyz\0" + LIST,
    "unpadded chunk": b"abcd\3\0\0\0xyz" + LIST,
    "id3v1": b"TAG".ljust(128, b"\0"),
}
AFTER_A_RIGHT_SIZE = {
    **TRAILERS,
    "broken list": LIST[:-5],
    "id3v2": b"ID3\3\0\0\0\0\0\x20" + bytes(range(32)),
    "zeros": bytes(5000),
    "text": b"<call from='5550100' to='5550199'/>\r\n",
}


@pytest.fixture
def read(tmp_path):
    def read(data, name="a.wav"):
        (tmp_path / name).write_bytes(data)
        return audio.read(tmp_path / name)[0]

    return read


def wav(samples, rate=8000, subtype="PCM_16", container="WAV"):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=container)
    return file.getvalue()


def stating(data, size):
    at = data.index(b"ds64") + 16 if data.startswith(b"RF64") else data.index(b"data") + 4
    return data[:at] + size.to_bytes(4, "little") + data[at + 4 :]


@pytest.mark.parametrize("trailer", AFTER_A_RIGHT_SIZE)
@pytest.mark.parametrize("subtype", ["PCM_16", "ULAW"])
def test_what_follows_the_samples_is_not_sound(subtype, trailer, narrow, read, caplog):
    data = wav(narrow, subtype=subtype)
    assert np.array_equal(read(data + AFTER_A_RIGHT_SIZE[trailer]), read(data)) and not caplog.text
    assert len(read(data)) == len(narrow)


@pytest.mark.parametrize("trailer", TRAILERS)
@pytest.mark.parametrize("size", [0, 8001, 0xFFFFFFFF])
@pytest.mark.parametrize(("subtype", "container"), [("PCM_16", "WAV"), ("ULAW", "WAV"), ("PCM_24", "RF64")])
def test_a_wrong_size_loses_no_sound_and_adds_none(subtype, container, size, trailer, narrow, read, caplog):
    data = wav(narrow, subtype=subtype, container=container)
    assert np.array_equal(read(stating(data, size) + TRAILERS[trailer]), read(data)) and not caplog.text


@pytest.mark.parametrize("size", [None, 0, 4000, 0xFFFFFFFF])
def test_joined_wav_files_of_different_formats(size, narrow, read, caplog):
    parts = [wav(narrow, subtype="ULAW") + LIST, wav(-narrow, subtype="FLOAT", container="RF64"), wav(narrow[:5001])]
    joined = b"".join(part if size is None else stating(part, size) for part in parts)
    assert np.array_equal(read(joined), np.concatenate([read(part) for part in parts])) and not caplog.text


@pytest.mark.parametrize("container", ["WAV", "AIFF", "AU", "NIST"])
def test_joined_files_of_other_containers(container, narrow, read, caplog):
    soundfile.write(file := io.BytesIO(), narrow, 8000, "PCM_16", "BIG", container)
    data = file.getvalue()
    assert np.array_equal(read(data * 2), np.tile(read(data), (2, 1))) and not caplog.text


def test_a_wav_file_cut_anywhere_in_its_header_is_refused(narrow, read):
    data = wav(narrow)
    for length in range(44):
        with pytest.raises(UserError, match="cannot read"):
            read(data[:length])


def test_a_wav_file_without_its_header_points_to_the_option(read):
    with pytest.raises(UserError, match="--encoding"):
        read(b"\xd5" * 800)


def test_joined_wav_files_get_the_highest_rate_and_the_most_channels(narrow, speech, read):
    samples = read(wav(narrow) + wav(np.stack([speech, -speech], 1), 16000))
    first, second = np.split(samples, [2 * len(narrow)])
    np.testing.assert_allclose(first.T, [audio.resample(narrow, 8000, 16000)] * 2, atol=1e-3)
    np.testing.assert_allclose(second.T, [speech, -speech], atol=1e-4)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
def test_a_big_endian_wav_file(subtype, narrow, read, caplog):
    stereo = np.stack([narrow, narrow / 2], 1)
    soundfile.write(file := io.BytesIO(), stereo, 8000, subtype, "BIG", "WAV")
    assert np.array_equal(read(file.getvalue()), read(wav(stereo, subtype=subtype))) and not caplog.text


def test_a_wav_file_that_is_cut_short_in_a_join(narrow, read, caplog):
    assert len(read(wav(narrow)[:8044] + wav(narrow) + wav(narrow)[:30])) == 4000 + len(narrow)
    assert caplog.text.count("cut short") == 1


@pytest.mark.parametrize(
    ("tag", "codec", "rate", "byte_rate"),
    [
        (0x64, "g722", 16000, 16000),
        (0x64, "g722", 16000, 8000),
        (0x65, "g722", 16000, 8000),
        (0x64, "g726", 8000, 4000),
    ],
)
def test_g722_and_g726_share_a_tag(tag, codec, rate, byte_rate, speech, coded, read):
    original = audio.resample(speech, 16000, rate)[:16000]
    data = b"".join(coded(codec, original, rate, 4 * rate))
    header = struct.pack("<4sI8sIHHIIHH", b"RIFF", 36 + len(data), b"WAVEfmt ", 16, tag, 1, rate, byte_rate, 1, 4)
    samples = read(header + b"data" + struct.pack("<I", len(data)) + data + LIST)[:, 0]
    lag = 22 if codec == "g722" else 0
    assert len(samples) == 16000 and np.corrcoef(samples[lag:], original[: 16000 - lag])[0, 1] > 0.95
    if codec == "g722":
        assert np.array_equal(read(data, "a.G722")[:, 0], samples)


@pytest.fixture(params=["", "-WB"])
def amr(request, narrow, coded):
    """A magic number's start, and frames. PyAV has no AMR-WB encoder, but any bits make a frame."""
    if request.param:
        return b"#!AMR-WB", [b"\x14" + np.random.default_rng(seed).bytes(32) for seed in range(100)]
    return b"#!AMR", coded("libopencore_amrnb", narrow, 8000, 12200)[:100]


def test_joined_amr_files(amr, read, caplog):
    first, second = (amr[0] + b"\n" + b"".join(frames) for frames in (amr[1], amr[1][30:]))
    joined = read(first + amr[0] + b"\n" + second, "a.amr")
    assert np.array_equal(joined, np.concatenate([read(first), read(second)])) and not caplog.text


def test_amr_joined_to_amr_wb(read):
    assert len(read(b"#!AMR\n" + b"\x7c" * 50 + b"#!AMR-WB\n" + b"\x7c" * 50, "a.amr")) == 32000


def test_each_channel_of_amr_is_decoded_alone(amr, read):
    sides = [amr[1], amr[1][::-1], [b"\x7c"] * 100]
    samples = read(amr[0] + b"_MC1.0\n\0\0\0\3" + b"".join(map(b"".join, zip(*sides, strict=True))), "a.amr")
    assert np.array_equal(samples, np.concatenate([read(amr[0] + b"\n" + b"".join(side)) for side in sides], 1))


@pytest.mark.parametrize("container", ["amr", "3gp"])
def test_amr_frames_marked_as_damaged_are_concealed(container, amr, read, tmp_path):
    def with_frames(replace):
        frames = [replace(frame) if index % 10 < 2 else frame for index, frame in enumerate(amr[1])]
        return amr[0] + b"\n" + b"".join(frames)

    path = tmp_path / "marked.amr"
    path.write_bytes(with_frames(lambda frame: bytes([frame[0] & ~4]) + frame[:0:-1]))
    if container == "3gp":
        with av.open(path) as source, av.open(path := tmp_path / "marked.3gp", "w") as target:
            stream = target.add_stream_from_template(source.streams[0], opaque=True)
            for packet in filter(lambda packet: packet.size, source.demux()):
                packet.stream = stream
                target.mux(packet)
    assert np.array_equal(audio.read(path)[0], read(with_frames(lambda frame: b"\x7c"), "lost.amr"))
