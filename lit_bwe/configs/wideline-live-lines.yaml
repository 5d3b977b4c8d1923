# The same for the small network, which needs more clips with lost frames to learn them.
extends: wideline-lines
model:
  class_path: lit_bwe.Wideline
  init_args:
    init_from: wideline-live
    loss_weights: {envelope: 8, magnitude: 2, complex: 0.7, narrow: 4, wide: 2.3, tone: 0.25}
    lr: 0.00005
    width: 128
    dilations: [1, 2, 4, 8, 1, 2, 16, 1]
    channels: 16
    bin_layers: 2
    taps: [0, 1, 2]
data:
  channels:
    amr-4.75: 17
    amr: 21
    amr-12.2: 24
    amr-dtx: 5
    amr-4.75+loss8: 24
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
    clean+dither80+8bit: 10
    clean+dither65+8bit: 2.5
    amr+dither80+8bit: 5
    amr+8bit: 2.5
    clean+8bit: 1.25
    clean+hiss+8bit: 1.25
    amr+dither: 2.5
  batch_size: 32
  augmentation: {no_speech: 0.05, high_pass: 0, gate: 0.35, low_cut: 0}
trainer:
  max_steps: 420
run:
  name: wideline-live-lines
