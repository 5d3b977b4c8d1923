# The paper's size and recipe: 136 M weights, for a GPU.
model:
  class_path: lit_bwe.AMRConvNet
data:
  valid_channels: [amr-4.75, amr-12.2]
  test_channels: amr
trainer:
  max_epochs: 300
run:
  name: amrconvnet
  monitor: val/loss
  patience: 10
