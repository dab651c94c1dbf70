$PROBLEM Two arms
$DATA arms.csv
$THETA
  BASE = 1
  DRUG = 0.8 ; effect
$EMISSION
  DV ~ NORMAL(THETA(BASE) + THETA(DRUG) * TRT, SD=1)
