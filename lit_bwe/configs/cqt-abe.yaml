# The paper's 512 components. The first epoch seeds the mixture, and each later one is an EM iteration.
model:
  class_path: lit_bwe.CQTABE
data:
  channels: telephone
  clip_seconds: null
  valid_utterances: 24
trainer:
  max_epochs: 16
run:
  name: cqt-abe
