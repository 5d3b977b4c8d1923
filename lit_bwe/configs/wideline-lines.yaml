# Fine-tuning on hiss, hum, lost frames, room noise and music, for one CPU core. See docs/real-lines.md.
extends: wideline
model:
  class_path: lit_bwe.Wideline
  init_args:
    init_from: wideline
    teacher: wideline
    loss_weights: {tone: 0.5}
    lr: 0.0004
    weight_decay: 0.0
    warmup_steps: 30
data:
  channels:
    # Where lossy clips outnumber intact ones of their rate, the model raises the level of both.
    amr-4.75: 11
    amr: 11
    amr-12.2: 6
    amr-dtx: 3
    amr-4.75+loss8: 14
    amr+loss8: 7
    amr+resample: 4
    amr+hiss: 7
    amr+hiss53: 4
    amr+hiss57: 4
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
