$PROBLEM Weekly seizure counts: drug exposure ends hidden spells of activity
; The data are simulated from these initial estimates. DV is a concentration where DVID is 1, and
; the week's count where it is 2. Units: mg, L and days.
$DATA seizures.csv
$SUBROUTINES ADVAN2 TRANS2
$STATES QUIET ACTIVE

$THETA
  CL    = (0, 30)
  V     = (0, 90)
  KA    = 12 FIX
  FLARE = (0, 0.25, 1)  ; a week's chance of becoming active
  CALM  = (0, 0.2, 1)   ; that of becoming quiet, without the drug
  SLOPE = 0.15          ; what 1 mg/L adds to its logit
  RATE  = (0, 1)        ; seizures in a quiet week
  RATIO = (1, 6)        ; how many times as many an active week has

$OMEGA
  CL   = 0.1
  RATE = 0.15

$SIGMA 0.02

$PK
  CL = THETA(CL) * EXP(ETA(CL))
  V  = THETA(V)
  KA = THETA(KA)
  S2 = V

$ERROR
  TROUGH = A(2) / V     ; visits come just before a day's dose
  LAMBDA = THETA(RATE) * EXP(ETA(RATE))
  Y = F * (1 + EPS(1))

$INITIAL
  QUIET = 0.5

$TRANSITION STEP=7
  QUIET -> ACTIVE = THETA(FLARE)
  ACTIVE -> QUIET = EXPIT(LOGIT(THETA(CALM)) + THETA(SLOPE) * TROUGH)

$EMISSION
  QUIET:  DV[DVID=2] ~ POISSON(LAMBDA)
  ACTIVE: DV[DVID=2] ~ POISSON(LAMBDA * THETA(RATIO))

$DERIVED
  ODDS_RATIO_10 = EXP(10 * THETA(SLOPE))   ; of becoming quiet, at 10 mg/L

$ESTIMATION METHOD=SAEM
