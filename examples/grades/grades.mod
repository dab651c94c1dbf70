$PROBLEM Symptom grades in two arms: a hidden chain of probability matrices
; The data are simulated from these initial estimates.
$DATA   grades.csv
$STATES CALM FLARE

$PMATRIX MOVE ARM=0   ; placebo: from each state (row) to each state (column)
  0.80 0.20
  0.20 0.80

$PMATRIX MOVE ARM=1   ; active
  0.90 0.10
  0.30 0.70

$PMATRIX SEEN         ; the chances of grades 1 to 3 in each state
  0.80 0.15 0.05
  0.10 0.30 0.60

$THETA
  FIRST = (0, 0.5, 1) ; the chance of being calm at the first visit

$INITIAL
  CALM = THETA(FIRST)

$TRANSITION MATRIX=MOVE STEP=1

$EMISSION
  GRADE ~ CATEGORICAL(SEEN)

$DERIVED
  ; How much more of the long run is spent calm on the active arm.
  GAIN = STATIONARY(MOVE, 1, ARM=1) - STATIONARY(MOVE, 1, ARM=0)
