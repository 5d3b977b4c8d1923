# The AMRConvNet paper's Table IV and Figures 7 to 9: each loss alone, and both, at 4.75 kbit/s.
preset: amrconvnet-small
objective: pesq_nb
sampler: grid
fit:
  model.perceptual_weight: 0.0 # the paper has no such term
  data.channels: amr-4.75
  data.valid_channels: amr-4.75
  data.valid_utterances: 16
  data.batches_per_epoch: 200 # a point on each trajectory
  trainer.max_steps: 2000
space:
  model.loss: {choices: [time, frequency, both]}
