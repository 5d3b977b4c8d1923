# The second stage of the bundled weights, for one CPU core: hiss, hum, lost frames, room noise and music.
extends: wideline
model:
  class_path: lit_bwe.Wideline
  init_args:
    init_from: wideline
    teacher: wideline
    lr: 0.0004
    weight_decay: 0.0
    warmup_steps: 30
    loss_weights: {narrow: 2.2}
data:
  channels:
    amr-4.75: 7
    amr: 11
    amr-12.2: 4
    amr-dtx: 3
    amr-4.75+loss8: 30
    amr+loss8: 12
    amr+resample: 4
    amr+hiss: 9
    amr+hum+hiss: 2
    clean: 11
    clean+hiss: 2
    clean+hiss+8bit: 2
    g711-ulaw: 2
    g711-ulaw+hiss: 2
    gsm: 2
    mp3: 1
    opus: 1
    g721: 1
  valid_channels: [amr-4.75, amr-12.2, clean, amr-12.2+hiss45, amr-4.75+loss3]
  valid_utterances: 12
  clip_seconds: 2.0
  batch_size: 6
  batches_per_epoch: 1500
  augmentation: {no_speech: 0.07}
trainer:
  max_steps: 3000
run:
  name: wideline-lines
