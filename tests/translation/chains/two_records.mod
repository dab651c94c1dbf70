$PROBLEM A score and a count on records of their own, each of which updates the chain
$INPUT ID TIME DVID DV
$DATA long.csv IGNORE=@
$PRED
  IF (NEWIND.NE.2) THEN
    S_OFF = 0.5
    S_ON = 0.5
    SINCE = TIME
  ELSE
    S_OFF = S_OFF
    S_ON = S_ON
  ENDIF
  BASE = THETA(1) + ETA(1)
  IF (DVID.EQ.1) THEN
    LOFF = EXP(-0.5*((DV - BASE)/THETA(3))**2)/(THETA(3)*SQRT(8*ATAN(1)))
    LON = EXP(-0.5*((DV - BASE - THETA(2))/THETA(3))**2)/(THETA(3)*SQRT(8*ATAN(1)))
  ELSE
    LOFF = THETA(4)**DV*EXP(-THETA(4) - GAMLN(DV + 1))
    LON = THETA(5)**DV*EXP(-THETA(5) - GAMLN(DV + 1))
  ENDIF
  IF (TIME.GT.SINCE) THEN
    W1 = S_OFF*(1 - THETA(6)) + S_ON*THETA(7)
    W2 = 1 - W1
  ELSE
    W1 = S_OFF
    W2 = S_ON
  ENDIF
  SINCE = TIME
  Y = W1*LOFF + W2*LON
  S_OFF = W1*LOFF/Y
  S_ON = W2*LON/Y
$THETA 1 1.5 (0, 1.2) (0, 1) (0, 3) (0, 0.2, 1) (0, 0.3, 1)
$OMEGA 0.1
$ESTIMATION METHOD=1 LAPLACE LIKELIHOOD MAXEVAL=0
