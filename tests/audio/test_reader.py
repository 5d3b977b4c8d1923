import socket

import av
import numpy as np
import pytest
import soundfile

from lit_bwe import audio, channels
from lit_bwe.errors import UserError

# name: (container, codec, how many samples the codec may add at the end)
FORMATS = {
    "u8.wav": ("wav", "pcm_u8", 0),
    "s16.WAV": ("wav", "pcm_s16le", 0),
    "s24.wav": ("wav", "pcm_s24le", 0),
    "s32.wav": ("wav", "pcm_s32le", 0),
    "f32.wav": ("wav", "pcm_f32le", 0),
    "law.wav": ("wav", "pcm_mulaw", 0),
    "wav.sln": ("wav", "pcm_s16le", 0),
    "a.flac": ("flac", "flac", 0),
    "a.mp3": ("mp3", "libmp3lame", 0),
    "a.opus": ("ogg", "libopus", 0),
    "a.m4a": ("ipod", "aac", 1024),
    "a.ulaw": ("mulaw", "pcm_mulaw", 0),
    "a.ALAW": ("alaw", "pcm_alaw", 0),
    "a.sln": ("s16le", "pcm_s16le", 0),
    **{f"a.{suffix}": ("mulaw", "pcm_mulaw", 0) for suffix in ("ul", "mu", "PCMU")},
    **{f"a.{suffix}": ("alaw", "pcm_alaw", 0) for suffix in ("al", "pcma")},
    "a.sw": ("s16le", "pcm_s16le", 0),
    "a.ub": ("u8", "pcm_u8", 0),
    "a.f32": ("f32le", "pcm_f32le", 0),
    "a.G726-32": ("g726le", "g726le", 1),
    "a.avi": ("avi", "pcm_s16le", 0),
    "a.snd": ("au", "pcm_mulaw", 0),
    "au.ul": ("au", "pcm_s16be", 0),
    "wav.raw": ("wav", "pcm_s16le", 0),
}


def encode(path, samples, rate=8000):
    container, codec, _ = FORMATS[path.name]
    options = {"movflags": "faststart"} if container == "ipod" else {}
    with av.open(str(path), "w", container, container_options=options) as file:
        stream = file.add_stream(codec, rate=rate, layout="mono")
        if codec == "g726le":
            stream.bit_rate = 32000
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.rate, frame.pts = rate, 0
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def likeness(a, b):
    return np.corrcoef(a, b[: len(a)])[0, 1]


@pytest.mark.parametrize("name", FORMATS)
def test_formats_are_read_whole_aligned_and_quietly(name, narrow, tmp_path, caplog):
    samples = audio.read_mono(encode(tmp_path / name, narrow), 8000)
    assert 0 <= len(samples) - len(narrow) <= FORMATS[name][2]
    assert likeness(narrow, samples) > 0.93
    assert np.std(samples) == pytest.approx(np.std(narrow), rel=0.1)
    assert not caplog.text


def test_headerless_gsm(narrow, tmp_path):
    soundfile.write(tmp_path / "a.gsm", narrow[:16000], 8000, "GSM610", format="RAW")
    samples = audio.read_mono(tmp_path / "a.gsm", 8000)
    assert len(samples) == 16000 and likeness(samples, narrow) > 0.9


@pytest.mark.parametrize(("suffix", "rate"), [("sln12", 12000), ("SLN16", 16000), ("sln44", 44100), ("r16", 16000)])
def test_an_extension_gives_the_rate(suffix, rate, narrow, tmp_path):
    (tmp_path / f"a.{suffix}").write_bytes(audio.to_pcm16(narrow).tobytes())
    samples, found = audio.read(tmp_path / f"a.{suffix}")
    assert found == rate and np.allclose(samples[:, 0], narrow, atol=1e-4)


@pytest.mark.parametrize("rate", [None, 6000])
def test_dialogic_adpcm(rate, narrow, tmp_path):
    soundfile.write(tmp_path / "a.vox", narrow[:16000], 8000, "VOX_ADPCM", format="RAW")
    samples, found = audio.read(audio.Source(tmp_path / "a.vox", rate=rate))
    assert (len(samples), found) == (16000, rate or 8000) and likeness(samples[:, 0], narrow) > 0.93


def test_g723_with_and_without_asterisks_framing(narrow, coded, tmp_path):
    frames = coded("g723_1", narrow, 8000, 6300)
    (tmp_path / "bare.g723").write_bytes(b"".join(frames))
    (tmp_path / "framed.g723").write_bytes(b"".join(len(frame).to_bytes(6) + frame for frame in frames))
    bare, framed = (audio.read_mono(tmp_path / f"{name}.g723", 8000) for name in ("bare", "framed"))
    assert np.array_equal(bare, framed) and likeness(narrow[:20000], bare[60:]) > 0.8


def test_g729_has_ten_bytes_to_ten_milliseconds(tmp_path):
    (tmp_path / "a.g729").write_bytes(np.random.default_rng(0).bytes(1000))  # FFmpeg has no encoder
    samples, rate = audio.read(tmp_path / "a.g729")
    assert (samples.shape, rate) == ((8000, 1), 8000) and samples.any()


def test_what_needs_more_than_the_file_says_so(narrow, tmp_path):
    (tmp_path / "a.RAW").write_bytes(audio.to_pcm16(narrow).tobytes())
    with pytest.raises(UserError, match="no header.*--encoding and --input-rate"):
        audio.read(tmp_path / "a.RAW")
    samples, rate = audio.read(audio.Source(tmp_path / "a.RAW", "s16le", 11025))
    assert rate == 11025 and np.allclose(samples[:, 0], narrow, atol=1e-4)

    header = b"NIST_1A\n   1024\nsample_coding -s27 ulaw,embedded-shorten-v2.00\nend_head\n"
    (tmp_path / "a.sph").write_bytes(header.ljust(1024) + b"ajkg")
    with pytest.raises(UserError, match="shorten.*sph2pipe"):
        audio.read(tmp_path / "a.sph")


@pytest.mark.parametrize("size", [bytes(4), b"\xff" * 4])
def test_a_wav_whose_header_was_never_finished(size, narrow, tmp_path, caplog):
    audio.write(tmp_path / "a.wav", narrow, 8000)
    data = (tmp_path / "a.wav").read_bytes()
    (tmp_path / "a.wav").write_bytes(data[:4] + size + data[8:40] + size + data[44:])
    assert len(audio.read_mono(tmp_path / "a.wav", 8000)) == len(narrow)
    assert not caplog.text


def test_amr_silence_frames_keep_their_time(narrow, tmp_path, caplog):
    paused = audio.to_pcm16(audio.fit_length(narrow, 40000))
    (tmp_path / "nb.amr").write_bytes(b"".join([b"#!AMR\n", *channels.parse("amr-12.2-dtx").encode([paused])]))
    (tmp_path / "wb.amr").write_bytes(b"#!AMR-WB\n" + (b"\x4c" + bytes(5) + b"\x7c" * 9) * 25)
    for name in ("nb.amr", "wb.amr"):
        samples, rate = audio.read(tmp_path / name)
        assert len(samples) / rate == pytest.approx(5, abs=0.021)
    assert not caplog.text


@pytest.mark.parametrize("name", ["s16.WAV", "a.flac", "a.mp3", "a.opus", "a.m4a"])
def test_a_truncated_file_is_read_as_far_as_it_goes_with_one_warning(name, narrow, tmp_path, caplog):
    path = encode(tmp_path / name, narrow)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with audio.Reader(path) as reader:
        first, second = (np.concatenate(list(reader.blocks())) for _ in range(2))
    assert 0.9 < len(first) / reader.rate < 2.7 and np.array_equal(first, second)
    assert caplog.text.count("cut short") == 1


def test_sound_after_a_damaged_packet_keeps_its_place(narrow, tmp_path, caplog):
    path = encode(tmp_path / "a.m4a", narrow)
    with av.open(str(path)) as file:
        packet = list(file.demux())[10]
    data = path.read_bytes()
    path.write_bytes(data[: packet.pos] + b"\x5f" * packet.size + data[packet.pos + packet.size :])
    assert likeness(narrow[14000:], audio.read_mono(path, 8000)[14000:]) > 0.97
    assert "damaged" in caplog.text


def test_files_of_two_rates_joined_end_to_end(narrow, tmp_path):
    parts = [
        encode(tmp_path / "a.mp3", audio.resample(narrow, 8000, rate), rate).read_bytes() for rate in (8000, 11025)
    ]
    (tmp_path / "a.mp3").write_bytes(b"".join(parts))
    samples, rate = audio.read(tmp_path / "a.mp3")
    assert len(samples) / rate == pytest.approx(2 * len(narrow) / 8000, abs=0.5)


def test_mono_and_stereo_files_joined_end_to_end(narrow, tmp_path):
    audio.write(tmp_path / "b.mp3", np.stack([narrow, narrow], 1), 8000)
    (tmp_path / "c.mp3").write_bytes(
        encode(tmp_path / "a.mp3", narrow).read_bytes() + (tmp_path / "b.mp3").read_bytes()
    )
    assert len(audio.read_mono(tmp_path / "c.mp3", 8000)) == pytest.approx(2 * len(narrow), abs=4000)


def test_bad_files_are_named_with_their_cause(tmp_path):
    (tmp_path / "text.wav").write_text("not audio\n" * 50)
    (tmp_path / "empty.wav").touch()
    soundfile.write(tmp_path / "nan.wav", [0, np.nan], 8000, "FLOAT")
    soundfile.write(tmp_path / "slow.wav", np.zeros(10), 1)
    causes = {"text": "not audio", "empty": "it is empty", "nan": "NaN", "slow": "sample rate", "gone": "No such file"}
    for stem, cause in causes.items():
        with pytest.raises(UserError, match=f"{stem}.wav.*{cause}"):
            audio.read(tmp_path / f"{stem}.wav")


def test_a_file_cannot_make_ffmpeg_open_another_file_or_a_url(narrow, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "a.mp3", narrow)
    with socket.create_server(("127.0.0.1", 0)) as server:
        for target in ("a.mp3", f"http://127.0.0.1:{server.getsockname()[1]}/a.mp3"):
            playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{target}\n#EXT-X-ENDLIST\n"
            lists = {"b.m3u8": playlist, "b.mp3": playlist, "c.wav": f"ffconcat version 1.0\nfile '{target}'\n"}
            for name, text in lists.items():
                (tmp_path / name).write_text(text)
                with pytest.raises(UserError):
                    audio.read(tmp_path / name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()

    named_like_a_protocol = tmp_path.joinpath("concat:a.mp3|a.mp3").relative_to(tmp_path)
    audio.write(named_like_a_protocol, narrow[:4000], 8000)
    assert len(audio.read(named_like_a_protocol)[0]) < 8000
