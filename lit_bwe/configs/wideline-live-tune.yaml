# Fine-tunes the bundled weights on a CPU. Their own last stage was this config.
extends: wideline-live
model:
  class_path: lit_bwe.Wideline
  init_args:
    init_from: wideline-live
    lr: 0.0002
    warmup_steps: 30
data:
  clip_seconds: 2.0
  batch_size: 4
  batches_per_epoch: 500
trainer:
  max_steps: 2000
run:
  name: wideline-live-tune
