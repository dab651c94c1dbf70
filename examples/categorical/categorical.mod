$PROBLEM One sequence of five categories from three hidden states
; The data are simulated from these initial estimates. study.py runs the study around this model.
$DATA    categorical.csv
$STATES  3

$PMATRIX MOVE
  0.8 0.1 0.1
  0.1 0.8 0.1
  0.1 0.1 0.8

$PMATRIX SEEN
  0.84 0.04 0.04 0.04 0.04
  0.04 0.44 0.44 0.04 0.04
  0.04 0.04 0.04 0.44 0.44

$INITIAL    STATIONARY
$TRANSITION MATRIX=MOVE
$EMISSION
  DV ~ CATEGORICAL(SEEN)

$ESTIMATION METHOD=GIBBS NBURN=200 NITER=2000 CHAINS=2
