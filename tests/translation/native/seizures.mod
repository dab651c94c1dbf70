$PROBLEM Exposure moves a hidden state, seen through counts on the records of the concentrations
$DATA wide.csv
$SUBROUTINES ADVAN1 TRANS2
$STATES QUIET ACTIVE
$THETA CL = (0, 2) V = (0, 20) RATE = [(0, 1), (0, 4)] SLOPE = 0.1 MEMORY = 0.05
$OMEGA CL = 0.1
$SIGMA 1
$PK
  CL = THETA(CL) * EXP(ETA(CL)) ; clearance, L/h &
  ; That comment ends in an ampersand.
  V = THETA(V)
  S1 = V
$ERROR
  Y = F + EPS(1)
  G = MAX(F, 3)
  IF (TIME > 2) THEN
    IF (.NOT. (TIME == 4 .OR. TIME == 5)) THEN
      A_RATHER_LONG_NAME_FOR_AN_EFFECT = THETA(SLOPE) * G
    ELSE
      A_RATHER_LONG_NAME_FOR_AN_EFFECT = G / 20
    END IF
  ELSE
    A_RATHER_LONG_NAME_FOR_AN_EFFECT = 0
  END IF
$INITIAL LOGITS
  ACTIVE = 0.3
$TRANSITION LOGITS STEP=0.5
  QUIET -> ACTIVE = -1 - A_RATHER_LONG_NAME_FOR_AN_EFFECT
  ACTIVE -> QUIET = -0.5
$EMISSION
  FITS ~ POISSON(THETA(RATE[STATE]) + THETA(MEMORY) * PREVIOUS(FITS, FIRST=1), ZERO=0.1)
