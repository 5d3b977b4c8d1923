# Fine-tunes the bundled weights on hiss, hum, lost frames, room noise and music. No bundled weights come from it.
extends: wideline
model:
  class_path: lit_bwe.Wideline
  init_args:
    init_from: wideline
data:
  channels:
    amr-4.75: 13
    amr: 24
    amr-dtx: 7
    amr-4.75+loss4: 7
    amr+loss4: 7
    amr+resample: 6
    amr+hiss: 10
    amr+hum+hiss: 2
    clean: 9
    clean+hiss: 3
    clean+hiss+8bit: 2
    g711-ulaw: 2.5
    g711-ulaw+hiss: 2
    gsm: 2.5
    mp3: 1
    opus: 1
    g721: 1
  valid_channels: [amr-4.75, amr-12.2, clean, amr-12.2+hiss45, amr-4.75+loss3]
  augmentation: {no_speech: 0.07}
trainer:
  max_steps: 5000
run:
  name: wideline-lines
