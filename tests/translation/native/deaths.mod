$PROBLEM Misread stages and exact deaths, with covariates from each interval's start
$DATA stages.csv
$STATES WELL ILL DEAD
$THETA Q = [(0, 0.2), (0, 0.1), (0, 0.3)] B = 0.3
$PMATRIX SEEN
  0.9 0.1 0
  0.2 0.8 0
  0   0   1
$INITIAL AT=-1
  WELL = 0.8
$TRANSITION RATES EXACT=(DEAD) COVARIATES=START
  WELL -> ILL = THETA(Q[1]) * EXP(THETA(B) * DOSE)
  ILL -> WELL = THETA(Q[2])
  ILL -> DEAD = THETA(Q[3])
$EMISSION
  DV ~ CATEGORICAL(SEEN)
