$PROBLEM Three states in arrays and loops, with a density that has no name and missed visits
$INPUT ID TIME DV MDV
$DATA missed.csv IGNORE=@
$ABBREVIATED DECLARE AL(3), NEW(3), DOWHILE I, DOWHILE J
$PRED
  IF (NEWIND.NE.2) THEN
    AL(1) = 0.5
    AL(2) = 0.3
    AL(3) = 0.2
  ENDIF
  TOTAL = 0
  J = 1
  DO WHILE (J.LE.3)
    NEW(J) = 0
    I = 1
    DO WHILE (I.LE.3)
      MOVE = THETA(4)
      IF (I.EQ.J) MOVE = 1 - 2*THETA(4)
      NEW(J) = NEW(J) + AL(I)*MOVE
      I = I + 1
    ENDDO
    IF (MDV.EQ.0) NEW(J) = NEW(J)*EXP(-ABS(DV - THETA(J)))/2
    TOTAL = TOTAL + NEW(J)
    J = J + 1
  ENDDO
  AL(1) = NEW(1)/TOTAL
  AL(2) = NEW(2)/TOTAL
  AL(3) = NEW(3)/TOTAL
  Y = TOTAL
$THETA 0.5 2 4 (0, 0.1, 0.5)
$ESTIMATION METHOD=1 LAPLACE LIKELIHOOD MAXEVAL=0
