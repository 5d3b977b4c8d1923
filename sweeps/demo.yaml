# Three tiny trials on the bundled speech. They show the machinery, and are too short to learn much.
preset: amrconvnet-small
objective: pesq_nb
trials: 3
fit:
  data.valid_channels: amr-4.75
  data.valid_utterances: 2
  data.batches_per_epoch: 30
  trainer.max_steps: 60
  model.warmup_steps: 5
  model.perceptual_weight: 0.0
space:
  depth: {low: 2, high: 3}
  model.kernels: {length: depth, choices: [9, 17]}
  model.filters: {length: depth, low: 8, high: 24, step: 8}
  model.stft_weight: {low: 0.3, high: 10.0, log: true}
