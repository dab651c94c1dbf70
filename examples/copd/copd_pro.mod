$PROBLEM COPD: remission and exacerbation seen through PRO alone
$DATA    copd.csv
$STATES  R E

$THETA
  PRO_R = 2.5               ; score in remission
  PRO_E = 0.5               ; its rise in an exacerbation
  INIT  = (0, 0.9, 1)
  P_RE  = (0, 0.05, 1)
  P_ER  = (0, 0.15, 1)
  SLP   = 1                 ; drug effect on the logit of P_RE
  PE    = (0, 0.2, 1)       ; largest placebo effect
  PHL   = (0, 10)           ; its half-life, weeks
  V_PRO = (0, 0.05)

$OMEGA
  PRO_R = 0.09
  PRO_E = 0.09
  P_RE  = 0.06

$PRED
  PLACEBO = 1 - THETA(PE) * (1 - EXP(-LOG(2) * TIME / THETA(PHL)))
  PROR = (THETA(PRO_R) + ETA(PRO_R)) * PLACEBO
  PROE = PROR + (THETA(PRO_E) + ETA(PRO_E)) * PLACEBO

$INITIAL
  R = THETA(INIT)

$TRANSITION STEP=1
  R -> E = EXPIT(LOGIT(THETA(P_RE)) - THETA(SLP) * TRT + ETA(P_RE))
  E -> R = THETA(P_ER)

$EMISSION
  R: PRO ~ NORMAL(PROR, VAR=THETA(V_PRO))
  E: PRO ~ NORMAL(PROE, VAR=THETA(V_PRO))

$ESTIMATION METHOD=SAEM
$COVARIANCE
