# Quality against cost, as a Pareto front. Short runs of the real recipe, for a GPU.
preset: wideline
objective: [pesq_wb, gmacs]
trials: 40
constraints: # a gain in PESQ counts only while these guards hold
  level: {min: -0.6, max: 0.6}
  high: {min: -3, max: 3}
  stoi_gain: {min: 0}
fit:
  trainer.max_steps: 3000
  data.valid_channels: [amr-4.75, amr-12.2]
space:
  blocks: {low: 4, high: 12}
  model.dilations: {length: blocks, choices: [1, 2, 4, 8, 16]}
  model.width: {low: 64, high: 256, step: 32}
  model.channels: {low: 8, high: 48, step: 8}
  model.bin_layers: {low: 1, high: 4}
