$PROBLEM Observed grades in continuous time, with their probabilities in compartments
$INPUT ID TIME DV AMT CMT EVID
$DATA resets.csv IGNORE=@
$SUBROUTINES ADVAN6 TOL=8
$MODEL COMP=MILD COMP=MODERATE COMP=SEVERE
$PK
  UP = THETA(1)*EXP(ETA(1)) ; worsening, a day
  DOWN = THETA(2)
$DES
  DADT(1) = DOWN*A(2) - UP*A(1)
  DADT(2) = UP*A(1) + DOWN*A(3) - (UP + DOWN)*A(2)
  DADT(3) = UP*A(2) - DOWN*A(3)
$ERROR
  IF (DV.EQ.1) Y = A(1)
  IF (DV.EQ.2) Y = A(2)
  IF (DV.EQ.3) Y = A(3)
$THETA (0, 0.3) (0, 0.5)
$OMEGA 0.2
$ESTIMATION METHOD=1 LAPLACE LIKELIHOOD MAXEVAL=0
