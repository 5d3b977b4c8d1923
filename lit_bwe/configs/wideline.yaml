# The recipe of the bundled weights, for a GPU. Add `--model.init_from wideline` to fine-tune them.
model:
  class_path: lit_bwe.Wideline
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
  valid_channels: [amr-4.75, amr-12.2, clean]
  clip_seconds: 3.0
  batch_size: 32
  batches_per_epoch: 1000
  speaker_exponent: 0.8
  emphasis: {tsp: 2.5, vctk: 2.5}
  augmentation: {}
trainer:
  max_steps: 55000
  gradient_clip_val: 3.0
run:
  name: wideline
