import pytest
import torch

import lit_bwe
from lit_bwe.models.checkpoint import load_model
from lit_bwe.training.data.augmentation import Augmentation


def batch_of(channel, **changes):
    data = lit_bwe.SpeechDataModule(
        channels=channel, clip_seconds=1, batch_size=3, augmentation=Augmentation(**changes)
    )
    return next(iter(data.train_dataloader()))


@pytest.fixture(scope="module")
def pupil():
    teacher = load_model("wideline-live")
    module = lit_bwe.Wideline(init_from="wideline-live", teacher="wideline-live", **teacher.arguments)
    module.setup("fit")
    module.on_fit_start()
    assert len(module.state_dict()) == len(teacher.state_dict())
    return module.requires_grad_(False)


@pytest.mark.parametrize("stages", ["+loss20", "+hiss40", "+loss20+hum+8bit+resample"])
def test_the_intact_line_is_the_same_clip_without_the_faults(stages):
    faulty, plain = batch_of(f"amr-4.75{stages}"), batch_of("amr-4.75")
    assert torch.equal(faulty["intact"], plain["narrow"]) and torch.equal(faulty["wide"], plain["wide"])
    assert not torch.equal(faulty["narrow"], plain["narrow"])


def test_only_faults_and_clips_without_speech_have_anything_to_teach(pupil):
    plain, faulty, room = (
        pupil.losses(pupil(batch["narrow"]), batch)
        for batch in (batch_of("amr-4.75"), batch_of("amr-4.75+loss20"), batch_of("amr-4.75", no_speech=1))
    )
    assert plain["loss"] < 0.1 and min(faulty["loss"], room["loss"]) > 1
    assert faulty["loss_drift"] == room["loss_drift"] == 0


def test_drift_sees_a_change_of_phase_alone(pupil):
    batch = batch_of("amr-4.75")
    losses = pupil.losses(-pupil(batch["narrow"]), batch)
    assert losses["loss_magnitude"] == 0 and losses["loss_drift"] > 0.01
