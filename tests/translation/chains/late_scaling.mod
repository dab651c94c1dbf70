$PROBLEM Counts in lower case: -2LL, reset by TIME, scaled at the next record
$input id time dv
$data counts.csv ignore=@
$pred
  lam1 = theta(1)*exp(eta(1))
  lam2 = lam1 + theta(2)
  lp1 = dv*log(lam1) - lam1 - gamln(dv + 1)
  lp2 = dv*log(lam2) - lam2 - gamln(dv + 1)
  a_low = a_low
  a_high = a_high
  if (time.eq.0) then
    a_low  = theta(3)*exp(lp1)
    a_high = (1 - theta(3))*exp(lp2)
    old1 = 0
    old2 = 0
  else
    old1 = a_low/scale
    old2 = a_high/scale
    a_low  = (old1*(1 - theta(4)) + old2*theta(5))*exp(lp1)
    a_high = (old1*theta(4) + old2*(1 - theta(5)))*exp(lp2)
  endif
  scale = a_low + a_high
  y = -2*log(scale)
$theta (0, 1) (0, 3) (0, 0.6, 1) (0, 0.2, 1) (0, 0.3, 1)
$omega 0.1
$estimation method=1 laplace -2ll maxeval=0
$table id time lam1 scale noprint file=late.tab
