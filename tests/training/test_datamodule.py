import functools
import hashlib
import http.server
import shutil
import threading
from itertools import islice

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
    heard, meant = (np.fft.rfft(rows)[:, 150:300] for rows in (batch["narrow"].numpy(), sent))  # 100 to 200 Hz
    response = (heard * meant.conj()).sum() / np.square(np.abs(meant)).sum()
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


@pytest.fixture
def server(tmp_path):
    (tmp_path / "served").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as served:
        threading.Thread(target=served.serve_forever, args=(0.02,)).start()
        yield f"http://127.0.0.1:{served.server_port}"
        served.shutdown()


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
