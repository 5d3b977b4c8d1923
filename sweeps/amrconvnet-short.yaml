# The paper's four axes in about a quarter of an hour on one core, with the small preset's faster recipe.
preset: amrconvnet-small
objective: pesq_nb
trials: 12
constraints:
  gmacs: {max: 0.35}
fit:
  data: {channels: amr-4.75, valid_channels: amr-4.75, valid_utterances: 12, batches_per_epoch: 125}
  trainer.max_steps: 500
space:
  depth: {low: 3, high: 6}
  model.kernels: {length: depth, low: 5, high: 33, step: 4}
  model.filters: {length: depth, low: 8, high: 32, step: 8}
  model.stft_weight: {low: 0.1, high: 30.0, log: true}
