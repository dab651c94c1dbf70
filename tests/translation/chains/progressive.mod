$PROBLEM Three stages that only worsen, graded with error: never scaled, and multiplied out
$INPUT ID TIME GRADE=DV
$DATA grades.csv IGNORE=@
$PRED
  P12 = THETA(1)
  P23 = THETA(2)
  P11 = 1 - P12
  P22 = 1 - P23
  ; A grade is right, or off by one.
  IF (DV.EQ.1) THEN
    E1 = 1 - THETA(3)
    E2 = THETA(3)
    E3 = 0
  ENDIF
  IF (DV.EQ.2) THEN
    E1 = THETA(3)
    E2 = 1 - 2*THETA(3)
    E3 = THETA(3)
  ENDIF
  IF (DV.EQ.3) THEN
    E1 = 0
    E2 = THETA(3)
    E3 = 1 - THETA(3)
  ENDIF
  IF (NEWIND.LT.2) THEN
    AL1 = 0.7
    AL2 = 0.2
    AL3 = 0.1
  ENDIF
  BEFORE = AL1 + AL2 + AL3
  N1 = AL1*P11*E1
  N2 = AL1*P12*E2 + AL2*P22*E2
  N3 = AL2*P23*E3 + AL3*E3
  AL1 = N1
  AL2 = N2
  AL3 = N3
  Y = (AL1 + AL2 + AL3)/BEFORE + 0*ETA(1)
$THETA (0, 0.2, 1) (0, 0.1, 1) (0, 0.15, 0.5)
$OMEGA 0 FIX
$ESTIMATION METHOD=1 LAPLACE LIKE MAXEVAL=0
