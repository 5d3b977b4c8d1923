# The paper's four axes in a quarter of an hour on one core. A minute of training moves LSD, but hardly PESQ.
preset: amrconvnet
objective: lsd
trials: 16
constraints:
  gmacs: {max: 0.5}
  level: {min: -0.6, max: 0.6}
  stoi_gain: {min: 0}
fit:
  model: {dropout: 0.0, input_scale: 20.0, stft_exponent: 0.5, optimizer: muon, lr: 0.003, warmup_steps: 30, decay_from: 0.3}
  data: {channels: amr-4.75, valid_channels: amr-4.75, valid_utterances: 16, batch_size: 4, batches_per_epoch: 100}
  trainer: {max_steps: 500, gradient_clip_val: 1.0}
space:
  depth: {low: 3, high: 6}
  model.kernels: {length: depth, low: 5, high: 33, step: 4}
  model.filters: {length: depth, low: 8, high: 40, step: 8}
  model.stft_weight: {low: 0.1, high: 30.0, log: true}
