import contextlib
import dataclasses
import functools
import hashlib
import http.server
import os
import shutil
import sys
import threading
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from scipy.signal import correlate

from lit_bwe import SpeechDataModule, audio, channels
from lit_bwe.errors import UserError
from lit_bwe.training.data import sources
from lit_bwe.training.data.augmentation import Augmentation
from lit_bwe.training.data.batches import bandwidth
from lit_bwe.training.data.corpus import index
from lit_bwe.training.data.surroundings import Surroundings
from lit_bwe.training.objective import Objective


def batches(count=3, **options):
    return list(islice(SpeechDataModule(batch_size=4, **options).train_dataloader(), count))


@pytest.fixture
def root(tmp_path):
    for name in ("train/a", "valid/b"):
        (tmp_path / name).mkdir(parents=True)
    return tmp_path


def test_a_seed_gives_the_same_batches_with_any_number_of_workers():
    alone = batches(seed=1, num_workers=0, augmentation=Augmentation())
    torch.testing.assert_close(alone, batches(seed=1, num_workers=2, augmentation=Augmentation()), atol=0, rtol=0)
    assert not torch.equal(alone[0]["wide"], batches(seed=2, augmentation=Augmentation())[0]["wide"])
    assert not torch.equal(alone[0]["wide"], alone[1]["wide"])


ALWAYS = dict.fromkeys("speed talker_change equaliser reverberation noise low_cut gate tones clipping".split(), 1)


@pytest.mark.parametrize(
    "augmentation", [None, Augmentation(**ALWAYS, high_pass=0, downsampler=1), Augmentation(no_speech=1)]
)
def test_clips_are_aligned_with_their_targets(augmentation):
    (batch,) = batches(1, channels="amr-12.2", clip_seconds=1.5, augmentation=augmentation)
    assert batch["narrow"].shape == (4, 12000) and batch["wide"].shape == (4, 24000)
    clean = np.concatenate([audio.resample(wide, 16000, 8000) for wide in batch["wide"].numpy()])
    assert correlate(np.diff(batch["narrow"].flatten()), np.diff(clean)).argmax() == len(clean) - 2


def test_a_handset_thins_the_bass_and_keeps_its_phase():
    (batch,) = batches(1, channels="clean", clip_seconds=1.5, augmentation=Augmentation(high_pass=1))
    sent = audio.resample(batch["wide"].numpy().T.copy(), 16000, 8000).T
    received, clean = (np.fft.rfft(rows)[:, 150:300] for rows in (batch["narrow"].numpy(), sent))  # 100 to 200 Hz
    response = (received * clean.conj()).sum() / np.square(np.abs(clean)).sum()
    assert 0.1 < abs(response) < 0.85 and abs(np.angle(response)) < 0.05


def test_a_low_cut_takes_rumble_from_the_target_and_leaves_a_deep_voice():
    wide = np.sin(2 * np.pi * np.outer([30, 90], np.arange(48000) / 16000)).sum(0)
    low_cut = Augmentation(equaliser=0, reverberation=0, noise=0, low_cut=1, tones=0, clipping=0)
    _, target = low_cut.scene(wide, 16000, Surroundings(), np.random.default_rng(0))
    rumble, voice = abs(np.fft.rfft(target[16000:32000]))[[30, 90]]
    assert rumble < voice / 1000


def test_a_gate_silences_pauses_and_keeps_the_speech(speech):
    random = np.random.default_rng(0)
    wide = np.concatenate([speech, random.normal(0, speech.std() / 200, 8000)])
    gate = Augmentation(equaliser=0, reverberation=0, noise=0, gate=1, tones=0, clipping=0)
    _, gated = gate.scene(wide, 16000, Surroundings(), random)
    assert abs(gated[-4000:]).max() < 1e-9 and abs(np.corrcoef(wide, gated)[0, 1]) > 0.99


def test_a_target_without_speech_is_no_louder_than_what_the_codec_left():
    (batch,) = batches(1, channels="amr-4.75", clip_seconds=1.5, augmentation=Augmentation(no_speech=1))
    for narrow, wide in zip(batch["narrow"].numpy(), batch["wide"].numpy(), strict=True):
        assert 0.5 < audio.resample(wide, 16000, 8000).std() / narrow.std() < 1.02


def test_channels_are_drawn_by_weight():
    rows = torch.cat([batch["narrow"] for batch in batches(25, channels={"clean": 3, "g711-ulaw": 1})])
    ulaw = channels.parse("g711-ulaw")
    assert 15 < sum(np.array_equal(row, ulaw.transmit(row)) for row in rows.numpy()) < 35


def test_telephone_gain_comes_from_the_utterance_and_not_the_clip(root, speech):
    for name in ("train/a", "valid/b"):
        soundfile.write(root / name / "1.wav", speech / 10, 16000, "FLOAT")
    plain, levelled = (batches(1, root=root, channels=label)[0]["wide"] for label in ("clean", "telephone"))
    torch.testing.assert_close(levelled, plain * channels.parse("telephone").gain(speech / 10))


def test_whole_utterances_come_once_each_and_validation_is_fixed():
    data = SpeechDataModule(clip_seconds=None, valid_channels="amr-adaptive")
    assert sorted(batch["utterance"] for batch in data.train_dataloader()) == [u.name for u in data.splits.train]
    other = SpeechDataModule(seed=5, valid_channels="amr-adaptive")
    assert all(
        torch.equal(a["narrow"], b["narrow"])
        for a, b in zip(data.val_dataloader(), other.val_dataloader(), strict=True)
    )


def test_unusable_files_are_named_before_training(root, speech, caplog):
    folder = root / "train/a"
    for good in (folder / "good.flac", root / "valid/b/good.flac"):
        soundfile.write(good, speech, 16000)
    (folder / "text.wav").write_text("not audio")
    (folder / "cut.flac").write_bytes((folder / "good.flac").read_bytes()[:20000])
    (folder / "link.wav").symlink_to(folder / "gone")
    soundfile.write(folder / "empty.wav", speech[:0], 16000)
    soundfile.write(folder / "zeros.wav", 0 * speech, 16000)
    soundfile.write(folder / "nan.wav", speech * np.nan, 16000, "FLOAT")
    soundfile.write(folder / "8k.wav", speech[::2], 8000)
    soundfile.write(folder / "upsampled.wav", audio.resample(channels.parse("clean")(speech), 8000, 16000), 16000)
    data = SpeechDataModule(root)
    data.prepare_data()
    assert [each.name for each in data.splits.train] == ["train/a/good.flac"]
    assert all(str(path) in caplog.text for path in folder.iterdir() if path.stem != "good")

    soundfile.write(folder / "empty.wav", speech, 16000)
    assert len(SpeechDataModule(root).splits.train) == 2  # the cached index notices the change


def test_any_rate_and_format_reads_like_the_clean_file(tmp_path, speech):
    soundfile.write(tmp_path / "stereo48k.WAV", np.tile(audio.resample(speech, 16000, 48000)[:, None], 2), 48000)
    soundfile.write(tmp_path / "unfinished.wav", speech, 16000)
    content = (tmp_path / "unfinished.wav").read_bytes()
    (tmp_path / "unfinished.wav").write_bytes(content[:40] + bytes(4) + content[44:])
    utterances, problems = index(tmp_path)
    assert len(utterances) == 2 and not problems
    for utterance in utterances:
        assert utterance.resampled(16000) == pytest.approx(speech, abs=2e-3)


def test_an_all_zero_clip_gives_no_nan(root, speech):
    for name in ("train/a", "valid/b"):
        soundfile.write(root / name / "1.wav", np.pad(speech, (0, 1_000_000)), 16000)
    silent = 0
    for batch in batches(4, root=root, channels=["amr", "telephone"], augmentation=Augmentation(noise=1)):
        silent += int((~batch["wide"].any(1)).sum())
        estimate = torch.zeros_like(batch["wide"], requires_grad=True)
        Objective()(estimate, batch["wide"], batch["bandwidth"])["loss"].backward()
        assert batch["narrow"].isfinite().all() and estimate.grad.isfinite().all()
    assert silent


def test_bandwidth_finds_where_a_recording_was_cut_off():
    noise = np.random.default_rng(0).standard_normal(16000).astype(np.float32)
    assert bandwidth(noise) == 8000
    assert bandwidth(audio.resample(noise, 14000, 16000)) == pytest.approx(6900, abs=150)


@contextlib.contextmanager
def serving(handler):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as served:
        threading.Thread(target=served.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{served.server_port}"
        served.shutdown()


@pytest.fixture
def server(tmp_path):
    (tmp_path / "served").mkdir()
    with serving(functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")) as address:
        yield address


@pytest.mark.parametrize("kind", ["zip", "gztar", "bztar"])
def test_a_download_is_checked_unpacked_and_not_repeated(server, tmp_path, demo, monkeypatch, kind):
    archive = tmp_path / shutil.make_archive(tmp_path / "served" / "corpus-0.9", kind, demo / "test")
    url, root = f"{server}/{archive.name}", tmp_path / "root"
    monkeypatch.setitem(sources.ARCHIVES, "vctk", {url: "0" * 64})
    with pytest.raises(UserError, match="checksum"):
        SpeechDataModule(root, download="vctk").prepare_data()
    assert not list(root.iterdir())

    sources.ARCHIVES["vctk"][url] = hashlib.sha256(archive.read_bytes()).hexdigest()
    SpeechDataModule(root, download="vctk").prepare_data()
    archive.unlink()
    data = SpeechDataModule(root, download="vctk")
    data.prepare_data()
    assert [path.name for path in root.iterdir()] == ["corpus-0.9"] and len(data.splits.train) == 3


def test_other_data_sets_than_torchaudios_are_refused():
    with pytest.raises(UserError, match="LIBRISPEECH"):
        SpeechDataModule(dataset=torch.utils.data.TensorDataset(torch.zeros(1)))


def test_a_download_that_breaks_off_goes_on_from_where_it_was(tmp_path, demo, monkeypatch):
    content = Path(shutil.make_archive(tmp_path / "corpus", "zip", demo / "test")).read_bytes()
    starts = []

    class Unsteady(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            starts.append(start := int(self.headers["Range"][6:-1]))
            self.send_response(503 if len(starts) == 2 else 206)
            self.send_header("Content-Length", str(len(content) - start))
            self.end_headers()
            self.wfile.write(content[start : start + 100_000])

    monkeypatch.setattr(sources, "PAUSES", (0, 0))
    with serving(Unsteady) as address:
        monkeypatch.setitem(sources.ARCHIVES, "vctk", {f"{address}/corpus.zip": hashlib.sha256(content).hexdigest()})
        sources.download("vctk", tmp_path / "root")
    assert len(audio.find_audio(tmp_path / "root")) == 5
    assert starts[0] == 0 < starts[1] == starts[2] < starts[3]


def test_a_clip_without_speech_has_the_whole_band(root, speech):
    dull = audio.resample(audio.resample(speech, 16000, 13000), 13000, 16000)
    for name in ("train/a", "valid/b"):
        soundfile.write(root / name / "1.wav", dull, 16000)
    spoken, other = (batches(1, root=root, augmentation=Augmentation(no_speech=share))[0] for share in (0, 1))
    assert (spoken["bandwidth"] < 7800).all() and (other["bandwidth"] == 8000).all()


def test_recorded_noise_is_in_the_input_and_10_db_lower_in_the_target(tmp_path):
    soundfile.write(tmp_path / "whistle.wav", np.sin(2 * np.pi * 3000 * np.arange(4410) / 44100) / 2, 44100)
    plain, noisy = (batches(12, channels="clean", noise=noise) for noise in (None, tmp_path))

    def whistles(batches, key):
        rows = torch.cat([batch[key] for batch in batches]).numpy()
        spectra = abs(np.fft.rfft(rows)) / rows.shape[1]
        return spectra[:, 1536], spectra[:, 1536] > 10 * spectra[:, 1500:1530].mean(1)

    (given, present), (kept, _) = whistles(noisy, "narrow"), whistles(noisy, "wide")
    assert 4 <= present.sum() <= 18 and not whistles(plain, "narrow")[1].any()
    assert np.median(kept[present] / given[present]) == pytest.approx(0.3, abs=0.05)


def test_a_recorded_room_reverberates_input_and_target_with_no_delay(tmp_path):
    response = np.zeros(9600)
    response[[2400, 7200]] = 0.8, 0.4  # the direct sound after 50 ms, and an echo 100 ms later
    soundfile.write(tmp_path / "room.wav", response, 48000, "FLOAT")
    click = np.eye(1, 8000, 1000)[0]
    room = dataclasses.replace(Augmentation.of_surroundings(rooms=True), reverberation=1)
    sound, target = room.scene(click, 16000, Surroundings.find(None, tmp_path, []), np.random.default_rng(0))
    direct, echo = np.argsort(-abs(target))[:2]
    assert np.array_equal(sound, target) and abs(direct - 1000) <= 16 and echo - direct == 1600


@pytest.mark.parametrize("rates", [(8000, 48000), (16000, 48000), (16000, 24000)])
@pytest.mark.parametrize(
    "augmentation", [None, Augmentation(**ALWAYS, babble=1, high_pass=1), Augmentation(no_speech=1)]
)
def test_clips_and_utterances_follow_the_rates(root, rates, augmentation):
    noise = np.random.default_rng(0).normal(0, 0.1, 96000) * np.sin(np.arange(96000) / 4000) ** 4
    for name in ("train/a", "valid/b"):
        soundfile.write(root / name / "1.wav", noise, 48000)
    data = SpeechDataModule(root, channels="clean", rates=rates, batch_size=2, augmentation=augmentation)
    for batch in (next(iter(data.train_dataloader())), next(iter(data.val_dataloader()))):
        narrow, wide = batch["narrow"][0].numpy(), batch["wide"][0].numpy()
        assert len(narrow) * rates[1] == len(wide) * rates[0]
        assert correlate(np.diff(narrow), np.diff(audio.resample(wide, *rates[::-1]))).argmax() == len(narrow) - 2


def test_speech_without_the_models_band_is_refused():
    with pytest.raises(UserError, match="16000 Hz, too low for a target at 48000 Hz"):
        SpeechDataModule(rates=(16000, 48000)).prepare_data()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_in_latin_1_is_read(tmp_path, speech):
    soundfile.write(os.fsencode(tmp_path) + b"/caf\xe9.wav", speech, 16000, "FLOAT")
    for _ in ("first", "from the cache"):
        (utterance,), problems = index(tmp_path)
        assert not problems and np.array_equal(utterance.resampled(16000), speech)


@pytest.mark.parametrize("suffix", [".flac", ".mp3"])
def test_one_long_recording_is_a_corpus_whose_held_out_parts_no_clip_touches(tmp_path, speech, suffix, monkeypatch):
    long = np.resize(speech, 150 * 16000)
    soundfile.write(tmp_path / f"talk{suffix}", long, 16000)
    splits = SpeechDataModule(tmp_path).splits
    assert [len(part) for part in (splits.train, splits.valid, splits.test)] == [8, 1, 1]
    monkeypatch.setattr(audio, "read", None)  # decoding the whole file for each clip would take minutes
    for part in (*splits.train, *splits.valid):
        samples = part.read(-100, part.frames + 100)
        assert not samples[:100].any() and not samples[-100:].any()
        assert np.corrcoef(samples[100:-100], long[part.start : part.start + part.frames])[0, 1] > 0.98


def test_real_calls_are_aligned_with_their_originals(tmp_path, demo, caplog):
    for number, path in enumerate(audio.find_audio(demo / "valid")):
        wide = audio.read_mono(path, 16000)
        call = -0.5 * channels.parse("gsm")(wide if number else wide[::-1].copy())
        call = np.pad(call, (3001, 900)) if number % 2 else call[2345:]
        for folder, samples, rate in (("wide", wide, 16000), ("calls", call, 8000)):
            (tmp_path / folder).mkdir(exist_ok=True)
            soundfile.write(tmp_path / folder / f"{number}.{'flac' if rate > 8000 else 'wav'}", samples, rate)
    data = SpeechDataModule(tmp_path / "wide", inputs=tmp_path / "calls", clip_seconds=1.5, batch_size=3)
    data.prepare_data()
    assert "0.wav cannot be aligned" in caplog.text and len(data.splits.train) == 2
    for batch in (next(iter(data.train_dataloader())), *data.val_dataloader(), *data.test_dataloader()):
        for narrow, wide in zip(batch["narrow"].numpy(), batch["wide"].numpy(), strict=True):
            clean = audio.resample(wide, 16000, 8000)
            assert np.square(narrow - clean).sum() < 0.2 * np.square(clean).sum()
    assert batch["channel"] == "recorded"


def write_speakers(root, speech, names):
    for name in names:
        (root / name).mkdir(parents=True)
        soundfile.write(root / name / "1.wav", speech, 16000)


def test_a_checkpoints_split_outlasts_changes_to_the_corpus(tmp_path, speech):
    def held_out(root, trained_on):
        data = SpeechDataModule(root)
        data.trained_on = trained_on
        return [{each.speaker for each in part} for part in (data.splits.valid, data.splits.test)]

    write_speakers(tmp_path / "corpus", speech, "abcd")
    state, before = SpeechDataModule(tmp_path / "corpus").state_dict(), held_out(tmp_path / "corpus", {})
    write_speakers(tmp_path / "corpus", speech, "efghijklmnopqrstuvwxyz")
    assert held_out(tmp_path / "corpus", {}) != before == held_out(tmp_path / "corpus", state)

    trained = state["held_out"]["speakers"]
    write_speakers(tmp_path / "copy", speech, ["train/x", "valid/y", "test/z", f"test/{trained[0]}"])
    assert held_out(tmp_path / "copy", state) == [{"y"}, {"z"}]


def test_a_test_folder_that_came_after_the_run_is_scored_without_its_training_speakers(tmp_path, speech):
    write_speakers(tmp_path, speech, ["train/a", "valid/b"])
    data = SpeechDataModule(tmp_path)
    data.trained_on = SpeechDataModule(tmp_path).state_dict()
    write_speakers(tmp_path, speech, ["test/a", "test/c"])
    assert [each.name for each in data.splits.test] == ["test/c/1.wav"]


def test_calls_change_neither_the_names_nor_the_bounds_of_a_long_recordings_parts(tmp_path, demo):
    """Otherwise a checkpoint that is tested on calls, or without them, would be scored on its training speech."""
    long = np.concatenate([audio.read_mono(path, 16000) for path in audio.find_audio(demo)])[: 75 * 16000]
    write_speakers(tmp_path, long, ["wide"])
    (tmp_path / "calls").mkdir()
    soundfile.write(tmp_path / "calls/1.wav", channels.parse("clean")(long)[22 * 8000 :], 8000)

    def spans(inputs):
        splits = SpeechDataModule(tmp_path / "wide", inputs=inputs).splits
        parts = splits.train + splits.valid + splits.test
        return {each.name: (round(each.start / 16000), round(each.seconds)) for each in parts}

    whole = spans(None)
    assert whole.pop("1.wav") == (0, 15)
    assert spans(tmp_path / "calls") == whole | {"1@15s.wav": (22, 8)}
