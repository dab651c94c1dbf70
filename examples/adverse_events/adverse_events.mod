$PROBLEM Graded adverse events in continuous time: worsening follows the concentration
; The data are simulated from these initial estimates. DV is a concentration where DVID is 1, and
; the reported grade, from 0 to 2, where it is 2. Units: mg, L and weeks.
$DATA adverse_events.csv
$SUBROUTINES ADVAN1 TRANS2 ATOL=7
$STATES WELL MILD SEVERE

$THETA
  CL      = (0, 5)
  V       = (0, 5)
  WORSEN  = (0, 0.05)      ; the rate of moving up a grade, without the drug
  SLOPE   = (0, 0.02)      ; what 1 mg/L adds to it
  RECOVER = (0, 0.5)       ; the rate of moving down a grade
  MISS    = 0.1 FIX        ; the chance that an event is reported a grade too low

$OMEGA
  CL = 0.15

$SIGMA 0.02

$PK
  CL = THETA(CL) * EXP(ETA(CL))
  V  = THETA(V)
  S1 = V

$ERROR
  Y = F * (1 + EPS(1))

$INITIAL
  WELL = 1

$TRANSITION RATES
  ; A(1) falls between visits, so these rates are integrated along with it.
  UP = THETA(WORSEN) + THETA(SLOPE) * A(1) / V
  WELL -> MILD   = UP
  MILD -> SEVERE = UP
  MILD -> WELL   = THETA(RECOVER)
  SEVERE -> MILD = THETA(RECOVER)

$EMISSION
  WELL:   DV[DVID=2] ~ CATEGORICAL(1, ., ., FROM=0)
  MILD:   DV[DVID=2] ~ CATEGORICAL(THETA(MISS), 1 - THETA(MISS), ., FROM=0)
  SEVERE: DV[DVID=2] ~ CATEGORICAL(., THETA(MISS), 1 - THETA(MISS), FROM=0)

$ESTIMATION METHOD=1 LAPLACE INTERACTION
