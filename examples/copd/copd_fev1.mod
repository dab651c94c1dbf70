$PROBLEM COPD: remission and exacerbation seen through FEV1 alone
$DATA    copd.csv
$STATES  R E

$THETA
  FEV_R = (0, 2)            ; FEV1 in remission
  FEV_E = (0, 0.25)         ; its drop in an exacerbation
  INIT  = (0, 0.9, 1)
  P_RE  = (0, 0.05, 1)
  P_ER  = (0, 0.15, 1)
  SLP   = 1                 ; drug effect on the logit of P_RE
  V_FEV = (0, 0.015)

$OMEGA
  FEV_R = 0.03
  FEV_E = 0.03
  P_RE  = 0.06

$PRED
  FEVR = THETA(FEV_R) * EXP(ETA(FEV_R))
  FEVE = FEVR - THETA(FEV_E) * EXP(ETA(FEV_E))

$INITIAL
  R = THETA(INIT)

$TRANSITION STEP=1
  R -> E = EXPIT(LOGIT(THETA(P_RE)) - THETA(SLP) * TRT + ETA(P_RE))
  E -> R = THETA(P_ER)

$EMISSION
  R: FEV1 ~ NORMAL(FEVR, VAR=THETA(V_FEV))
  E: FEV1 ~ NORMAL(FEVE, VAR=THETA(V_FEV))

$ESTIMATION METHOD=SAEM
$COVARIANCE
