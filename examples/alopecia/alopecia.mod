$PROBLEM Progression of alopecia, graded with error
; The data are simulated from these initial estimates. study.py runs the study around this model.
$DATA    alopecia.csv       ; TIME is age in years
$STATES  NONE INTERMEDIATE SEVERE

$THETA
  Q12 = (0, 0.0009)
  Q23 = (0, 0.0043)
  B12 = [0.0407, 0.3126, 2.132, 1.442]
  B23 = [0.2078, 0.2676, 0.1332, 0.8033]

$PMATRIX GRADING            ; rows: true state; columns: the nurse's grade
  0.924 0.076 0
  0.023 0.941 0.036
  0     0.162 0.838

$PRED
  ONSET    = THETA(B12[1])*METS + THETA(B12[2])*OLD + THETA(B12[3])*MALE + THETA(B12[4])*FH
  PROGRESS = THETA(B23[1])*METS + THETA(B23[2])*OLD + THETA(B23[3])*MALE + THETA(B23[4])*FH

$INITIAL AT=0
  NONE = 1

$TRANSITION RATES
  NONE -> INTERMEDIATE   = THETA(Q12) * EXP(ONSET)
  INTERMEDIATE -> SEVERE = THETA(Q23) * EXP(PROGRESS)

$EMISSION
  GRADE ~ CATEGORICAL(GRADING)

$PRIOR
  THETA(Q12) ~ GAMMA(SHAPE=0.01, RATE=0.01)
  THETA(Q23) ~ GAMMA(SHAPE=0.01, RATE=0.01)
  THETA(B12) ~ NORMAL(0, SD=100)
  THETA(B23) ~ NORMAL(0, SD=100)
  GRADING    ~ DIRICHLET((171, 14, 0), (5, 209, 8), (0, 24, 124))   ; the validation study

$ESTIMATION METHOD=GIBBS NBURN=400 NITER=1200 CHAINS=2
