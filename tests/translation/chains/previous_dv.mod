$PROBLEM Observed grades, from a column that holds the one before
$INPUT ID TIME DV PDV
$DATA grades.csv IGNORE=@
$PRED
  SHIFT = THETA(3)*PDV + ETA(1)
  C1 = 1/(1 + EXP(SHIFT - THETA(1)))
  C2 = 1/(1 + EXP(SHIFT - THETA(1) - THETA(2)))
  Y = C1
  IF (DV.EQ.2) Y = C2 - C1
  IF (DV.EQ.3) Y = 1 - C2
  IF (NEWIND.NE.2) Y = 1
$THETA 1 (0, 1.5) 0.8
$OMEGA 0.2
$ESTIMATION METHOD=1 LAPLACE LIKELIHOOD MAXEVAL=0
