$PROBLEM A correlated pair on two records: the first is kept, and the second scores both
$INPUT ID TIME DVID DV
$DATA long.csv IGNORE=@
$PRED
  IF (NEWIND.NE.2) THEN
    PA = THETA(1)
    PB = 1 - PA
  ELSE
    PA = PA
    PB = PB
  ENDIF
  IF (DVID.EQ.1) KEPT = DV
  MA = THETA(2) + ETA(1)
  MB = MA + THETA(3)
  RHO = THETA(8)
  NORM = 8*ATAN(1)*THETA(6)*THETA(7)*SQRT(1 - RHO**2)
  UA = (KEPT - MA)/THETA(6)
  UB = (KEPT - MB)/THETA(6)
  VA = (DV - THETA(4))/THETA(7)
  VB = (DV - THETA(5))/THETA(7)
  DA = EXP(-(UA*UA - 2*RHO*UA*VA + VA*VA)/(2*(1 - RHO**2)))/NORM
  DB = EXP(-(UB*UB - 2*RHO*UB*VB + VB*VB)/(2*(1 - RHO**2)))/NORM
  MOVED = 1
  IF (TIME.EQ.0) MOVED = 0
  IF (MOVED.EQ.1) THEN
    WA = PA*(1 - THETA(9)) + PB*THETA(10)
    WB = PA*THETA(9) + PB*(1 - THETA(10))
  ELSE
    WA = PA
    WB = PB
  ENDIF
  Y = 1
  IF (DVID.EQ.2) THEN
    Y = WA*DA + WB*DB
    PA = WA*DA/Y
    PB = WB*DB/Y
  ENDIF
$THETA (0, 0.6, 1) 1 1.5 1.1 3 (0, 1.2) (0, 1.6) (-1, 0.4, 1) (0, 0.2, 1) (0, 0.3, 1)
$OMEGA 0.1
$ESTIMATION METHOD=1 LAPLACE LIKELIHOOD MAXEVAL=0
