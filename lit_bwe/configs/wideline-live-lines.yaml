# The same for the small network.
extends: wideline-lines
model:
  class_path: lit_bwe.Wideline
  init_args:
    init_from: wideline-live
    width: 128
    dilations: [1, 2, 4, 8, 1, 2, 16, 1]
    channels: 16
    bin_layers: 2
    taps: [0, 1, 2]
run:
  name: wideline-live-lines
