import av
import pytest

from lit_bwe import audio


@pytest.fixture(scope="session")
def narrow(speech):
    return audio.resample(speech, 16000, 8000)[:23003]


@pytest.fixture(scope="session")
def coded():
    """The packets that one of FFmpeg's encoders makes of mono samples."""

    def encode(name, samples, rate, bitrate):
        codec = av.CodecContext.create(name, "w")
        codec.sample_rate, codec.layout, codec.format, codec.bit_rate = rate, "mono", "s16", bitrate
        frame = av.AudioFrame.from_ndarray(audio.to_pcm16(samples)[None], "s16", "mono")
        frame.rate = rate
        return [bytes(packet) for packet in (*codec.encode(frame), *codec.encode(None))]

    return encode
