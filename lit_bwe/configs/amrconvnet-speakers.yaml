# The paper's Table I: eight speakers, whose sentences are split 80, 10 and 10, at one rate. The other is amr-12.2.
extends: amrconvnet-small
data:
  split: utterance
  speakers: [p225, FA, FB, FC, MA, MB, MC, MD]
  channels: amr-4.75
  valid_channels: null
  test_channels: null
  valid_utterances: 16
trainer:
  max_steps: 2000
run:
  name: amrconvnet-speakers
