# The bundled `wideline-live`. README.md says how to lay out runs/world.
extends: wideline-live-lines
model:
  class_path: lit_bwe.Wideline
  init_args:
    init_from: recipes/wideline/prototype-live.ckpt
    lr: 0.0006
    decay_from: 0.15
data:
  root: runs/world/speech
  noise: runs/world/noise
  rooms: runs/world/rooms
  batches_per_epoch: 500
  emphasis: {tsp: 2.5, vctk: 2.5, speechocean: 0.5}
trainer:
  max_steps: 2000
  precision: bf16-mixed
run:
  name: wideline-live
