$PROBLEM A biomarker and a symptom in NONMEM's long layout, with missed visits
; The data are simulated from these initial estimates.
; DV is the biomarker where DVID is 1, and whether there was pain where it is 2.
$DATA   long.csv
$STATES QUIET ACTIVE

$THETA
  CRP    = (0, 3)       ; median biomarker when quiet
  FOLD   = (1, 4)       ; how many times higher it is when active
  NOISE  = (0, 0.35)    ; its SD on the log scale
  PAIN   = [(0, 0.1, 1), (0, 0.7, 1)]
  ONSET  = (0, 0.15, 1) ; chance of becoming active in a week
  RELIEF = (0, 0.3, 1)  ; chance of becoming quiet in a week

$OMEGA
  CRP = 0.1

$PRED
  LEVEL = THETA(CRP) * EXP(ETA(CRP))

$INITIAL STATIONARY

$TRANSITION STEP=7      ; TIME is in days, so a missed week is two steps
  QUIET -> ACTIVE = THETA(ONSET)
  ACTIVE -> QUIET = THETA(RELIEF)

$EMISSION
  QUIET:  DV[DVID=1] ~ LOGNORMAL(LEVEL, SD=THETA(NOISE))
  ACTIVE: DV[DVID=1] ~ LOGNORMAL(LEVEL * THETA(FOLD), SD=THETA(NOISE))
  DV[DVID=2] ~ BERNOULLI(THETA(PAIN[STATE]))

$ESTIMATION METHOD=SAEM
$TABLE ID LEVEL FIRSTONLY NOAPPEND FILE=levels.tab
