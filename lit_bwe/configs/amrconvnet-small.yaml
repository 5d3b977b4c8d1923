# The same network, small enough for a laptop, with a faster recipe than the paper's.
model:
  class_path: lit_bwe.AMRConvNet
  init_args:
    filters: [32, 48, 64, 64, 64]
    kernels: [33, 17, 17, 9, 9]
    dropout: 0.0
    input_scale: 20.0
    stft_exponent: 0.5
    stft_weight: 4.0
    optimizer: muon
    lr: 0.002
    warmup_steps: 30
    decay_from: 0.3
data:
  valid_channels: [amr-4.75, amr-12.2]
  test_channels: amr
  batch_size: 8
  batches_per_epoch: 500
trainer:
  max_steps: 5000
  gradient_clip_val: 1.0
run:
  name: amrconvnet-small
