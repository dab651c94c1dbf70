$PROBLEM Graded events in continuous time, at rates that follow the concentration
$DATA wide.csv
$SUBROUTINES ADVAN1 TRANS2
$STATES NONE MILD SEVERE
$THETA CL = (0, 2) V = (0, 20) UP = (0, 0.1) DOWN = (0, 0.3) SLOPE = 0.1
$OMEGA CL = 0.1 UP = 0.2
$SIGMA 1
$PK
  CL = THETA(CL) * EXP(ETA(CL))
  V = THETA(V)
  S1 = V
$ERROR
  CONC = A(1) / V
  Y = CONC + EPS(1)
$INITIAL OBSERVED
$TRANSITION RATES
  NONE -> MILD = THETA(UP) * EXP(ETA(UP)) * (1 + THETA(SLOPE) * CONC)
  MILD -> SEVERE = 0.05 * EXP(0.02 * T)
  MILD -> NONE = THETA(DOWN)
$EMISSION
  GRADE ~ EXACT
