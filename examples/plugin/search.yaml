preset: tiny.yaml
objective: lsd
trials: 2
space:
  model.width: {low: 4, high: 32}
