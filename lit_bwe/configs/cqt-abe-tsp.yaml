# The paper's experiment, on the TSP database without its two children (CA and CB). Six adults are never heard: FJ and MJ
# validate, and FK, FL, MK and ML are left for testing. The test split is a tenth of each other speaker's sentences.
extends: cqt-abe
data:
  split: utterance
  speakers: [FA, FB, FC, FD, FE, FF, FG, FH, FI, MA, MB, MC, MD, MF, MG, MH, MI]
  valid_speakers: [FJ, MJ]
run:
  name: cqt-abe-tsp
