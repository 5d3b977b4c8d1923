# The paper's four axes: layer count, each layer's kernel size and kernel count, and λ. Sized for a CPU.
preset: amrconvnet-small
objective: pesq_nb
trials: 40
constraints:
  gmacs: {max: 2}
fit:
  trainer.max_steps: 3000
  data.batches_per_epoch: 500 # a validation, and a chance to prune, after each epoch
  model.perceptual_weight: 0.0 # the paper's loss alone; the preset's third term gains much faster
space:
  depth: {low: 3, high: 6}
  model.kernels: {length: depth, low: 5, high: 65, step: 4}
  model.filters: {length: depth, low: 16, high: 96, step: 8}
  model.stft_weight: {low: 0.1, high: 30.0, log: true}
