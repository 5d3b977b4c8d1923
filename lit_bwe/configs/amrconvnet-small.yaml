# The same network, small enough for a laptop. Its scaling, optimiser and third loss term are not the paper's.
model:
  class_path: lit_bwe.AMRConvNet
  init_args:
    filters: [24, 24, 32, 48, 64, 64]
    kernels: [33, 9, 9, 9, 9, 9]
    dropout: 0.0
    input_scale: 50.0
    pre_emphasis: 0.9
    perceptual_weight: 10.0
    optimizer: muon
    lr: 0.003
    warmup_steps: 30
    decay_from: 0.3
data:
  valid_channels: [amr-4.75, amr-12.2]
  test_channels: amr
  batch_size: 4
  batches_per_epoch: 1000
trainer:
  max_steps: 5000
  gradient_clip_val: 1.0
run:
  name: amrconvnet-small
