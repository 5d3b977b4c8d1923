preset: amrconvnet-small
objective: lsd
trials: 4
constraints:
  gmacs: {max: 1}
fit:
  data: {valid_channels: amr-4.75, batch_size: 2, batches_per_epoch: 2, num_workers: 0}
  trainer.max_steps: 4
  model.warmup_steps: 2
  model.kernels: [5]
  model.lr: 0.03
space:
  model.filters: {length: 1, low: 2, high: 8}
  model.stft_weight: {low: 0.3, high: 10.0, log: true}
