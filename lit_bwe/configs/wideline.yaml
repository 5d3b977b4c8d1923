# The prototype's recipe, from scratch and for a GPU. Add `--model.init_from wideline` to fine-tune the bundled weights.
model:
  class_path: lit_bwe.Wideline
data:
  channels:
    # 77% AMR: three in ten at 4.75 kbit/s, and 15% with DTX.
    amr-4.75: 13.1
    amr: 52.35
    amr-4.75-dtx: 2.31
    amr-dtx: 9.24
    clean: 10
    g711-ulaw: 5
    gsm: 3.5
    mp3: 1.5
    opus: 1.5
    g721: 1.5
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
