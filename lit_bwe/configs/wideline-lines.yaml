# Fine-tuning on hiss, hum, 8-bit noise, lost frames, room noise and music, for a CPU. See docs/real-lines.md.
extends: wideline
model:
  class_path: lit_bwe.Wideline
  init_args:
    init_from: wideline
    loss_weights: {envelope: 6, magnitude: 1.5, complex: 0.7, narrow: 2.5, wide: 2, tone: 0.3}
    lr: 0.0001
    weight_decay: 0.0
    warmup_steps: 30
data:
  channels:
    amr-4.75: 17
    amr: 21
    amr-12.2: 8
    amr-dtx: 5
    amr-4.75+loss8: 6
    amr+loss8: 3
    amr+resample: 3
    amr+hiss: 6
    amr+hiss53: 3
    amr+hiss57: 3
    amr+hum+hiss: 2
    clean: 11
    clean+hiss: 2
    g711-ulaw: 2
    g711-ulaw+hiss: 2
    gsm: 2
    mp3: 1
    opus: 1
    g721: 1
    clean+dither80+8bit: 12
    clean+dither65+8bit: 3
    amr+dither80+8bit: 6
    amr+8bit: 3
    clean+8bit: 1.5
    clean+hiss+8bit: 1.5
    amr+dither: 3
  valid_channels: [amr-4.75, amr-12.2, clean, amr-12.2+hiss45, amr-4.75+loss3]
  valid_utterances: 12
  clip_seconds: 2.0
  batch_size: 20
  augmentation: {no_speech: 0.05, high_pass: 0, gate: 0.5, low_cut: 0.6}
trainer:
  max_steps: 600
run:
  name: wideline-lines
