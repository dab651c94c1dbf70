$PROBLEM Binary responses: only one probability is carried, and F_FLAG says what Y is
$INPUT ID TIME DV TRT
$DATA binary.csv IGNORE=@
$PRED
  LG = THETA(1) + THETA(2)*TRT + ETA(1)
  UP = EXP(LG)/(1 + EXP(LG))
  IF (NEWIND.NE.2) THEN
    PILL = THETA(3)
  ELSE
    PILL = POST*(1 - THETA(4)) + (1 - POST)*UP
  ENDIF
  IF (DV.EQ.1) JILL = PILL*THETA(5)
  IF (DV.EQ.0) JILL = PILL*(1 - THETA(5))
  JWELL = (1 - PILL)*THETA(6)**DV*(1 - THETA(6))**(1 - DV)
  F_FLAG = 1
  Y = JILL + JWELL
  POST = JILL/MAX(Y, 1E-30)
  DUMMY = EPS(1)
$THETA -1 0.5 (0, 0.3, 1) (0, 0.25, 1) (0, 0.8, 1) (0, 0.1, 1)
$OMEGA 0.2
$SIGMA 1 FIX
$ESTIMATION METHOD=1 LAPLACE MAXEVAL=0
