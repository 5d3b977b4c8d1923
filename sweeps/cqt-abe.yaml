# The mixture's size, the transform's resolution, and how far the covariances are regularised.
preset: cqt-abe
objective: rms_lsd
trials: 20
fit:
  trainer.max_epochs: 9 # seeding, and eight EM iterations
space:
  model.components: {low: 8, high: 256, log: true}
  model.bins_per_octave: {low: 24, high: 72, step: 12}
  model.regularisation: {low: 0.01, high: 3.0, log: true}
