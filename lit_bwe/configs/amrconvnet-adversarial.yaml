# amrconvnet-small with a mel loss, and discriminators that are narrow enough for a laptop. See docs/losses.md.
extends: amrconvnet-small
model:
  init_args:
    losses:
      mel: {class_path: lit_bwe.losses.Mel, init_args: {weight: 10}}
      adversarial: {class_path: lit_bwe.losses.Adversarial, init_args: {weight: 2, width: 4, lr: 0.001}}
run:
  name: amrconvnet-adversarial
