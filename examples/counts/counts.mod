$PROBLEM Monthly seizure counts: a negative binomial mixed model
; The data are simulated from these initial estimates.
$DATA counts.csv

$THETA
  BASE = (0, 6)       ; seizures a month before treatment
  DRUG = -0.4         ; log rate ratio on treatment
  DISP = (0, 0.15)    ; overdispersion

$OMEGA
  BASE = 0.4

$PRED
  TREATED = 0
  IF (TIME > 0) TREATED = TRT
  LAMBDA = THETA(BASE) * EXP(ETA(BASE) + THETA(DRUG) * TREATED)

$EMISSION
  SEIZURES ~ NEGBINOMIAL(LAMBDA, DISPERSION=THETA(DISP))

$DERIVED
  RATE_RATIO = EXP(THETA(DRUG))

$ESTIMATION METHOD=SAEM
