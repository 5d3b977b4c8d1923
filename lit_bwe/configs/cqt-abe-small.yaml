# A sixteenth of the paper's mixture, which fits in minutes on a laptop.
model:
  class_path: lit_bwe.CQTABE
  init_args:
    components: 32
data:
  channels: telephone
  clip_seconds: null
  valid_utterances: 24
trainer:
  max_epochs: 7
run:
  name: cqt-abe-small
