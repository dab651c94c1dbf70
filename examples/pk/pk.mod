$PROBLEM Oral pharmacokinetics: an ordinary NONMEM control stream
; The data are simulated from these initial estimates. A first dose is followed for a day, and
; then one at steady state. Units: mg, L, hours and kg.
$INPUT ID TIME AMT SS II WT DV
$DATA  pk.csv IGNORE=@
$SUBROUTINES ADVAN2 TRANS2

$PK
  CL = THETA(1) * (WT / 70)**0.75 * EXP(ETA(1))
  V  = THETA(2) * (WT / 70) * EXP(ETA(2))
  KA = THETA(3) * EXP(ETA(3))
  S2 = V

$ERROR
  IPRED = F
  Y = IPRED * (1 + EPS(1)) + EPS(2)

$THETA
  (0, 4)     ; CL
  (0, 40)    ; V
  (0, 1.2)   ; KA

$OMEGA BLOCK(2)
  0.09       ; CL
  0.03 0.06  ; V
$OMEGA
  0.2        ; KA

$SIGMA
  0.015      ; proportional
  0.01       ; additive

$ESTIMATION METHOD=1 INTERACTION
$COVARIANCE
$TABLE ID TIME IPRED CWRES NPDE CL V KA ONEHEADER FILE=sdtab
