# Fine-tuning on the faults of real lines, for a CPU. See docs/real-lines.md.
extends: wideline
model:
  class_path: lit_bwe.Wideline
  init_args:
    init_from: wideline
    loss_weights: {envelope: 2.5, complex: 0.5, disturbance_nb: 2.3, disturbance_wb: 1.3, long_term_spectrum: 0.17}
    lr: 0.0001
    weight_decay: 0.0
    warmup_steps: 30
data:
  channels:
    # One codec
    amr-4.75: 25
    amr: 13
    amr-12.2: 6
    amr-dtx: 3
    amr+resample: 2
    clean: 6
    g711-ulaw: 1.5
    gsm: 1.5
    g723.1: 0.7
    g726-16: 0.4
    g726-32: 0.4
    mp3-8: 1
    mp3-16: 0.5
    opus-8: 0.7
    # Handsets and tandems
    handset,amr: 5
    handset8,amr: 5
    handset,g711-alaw: 2
    amr,gsm: 5
    amr,amr-12.2: 1
    # Quiet lines
    level48,amr: 1
    level50,g711-alaw: 1.5
    level54,g711-ulaw: 2
    level60,g711-ulaw: 1.5
    # Lost packets
    g711-ulaw+gaps10: 10
    amr+gaps10: 2
    g711-alaw+burst8: 1.5
    amr+loss8: 3
    amr+burst8: 1
    # Overload
    clip: 6
    clip3: 4
    clip,amr: 1.5
    # Noise on the line
    amr+hiss: 3
    amr+hiss55: 2
    amr+hum+hiss: 1
    clean+hiss: 1.5
    amr+dither: 0.7
    clean+dither80+8bit: 4
    clean+dither65+8bit: 1
    amr+dither80+8bit: 2
  valid_channels: [amr-4.75, amr-12.2+hiss45, "handset8,amr-7.4", g711-ulaw+gaps5]
  valid_utterances: 8
  clip_seconds: 2.0
  batch_size: 16
  augmentation:
    {no_speech: 0.03, high_pass: 0, clipping: 0, gate: 0.2, low_cut: 0.3, noise: 0.06, recorded_noise: 0.05, babble: 0.07}
trainer:
  max_steps: 600
  callbacks:
    - class_path: lightning.pytorch.callbacks.EMAWeightAveraging
      init_args: {decay: 0.99, use_buffers: false}
run:
  name: wideline-lines
