# The alopecia model by maximum likelihood, written by hand: closed-form probabilities on the
# distinct subjects, under nlminb. The time includes finding those subjects, and the Hessian.
#
#   Rscript alopecia_closed_form.R alopecia.csv

seen <- read.csv(commandArgs(trailingOnly = TRUE)[1])
started <- proc.time()

first <- seen[!duplicated(seen$ID), ]
second <- seen[duplicated(seen$ID), ]
at <- match(first$ID, second$ID)
first$GAP <- ifelse(is.na(at), 0, second$TIME[at] - first$TIME)
first$LATER <- ifelse(is.na(at), 4, second$GRADE[at])
key <- do.call(paste, first[c("TIME", "METS", "OLD", "MALE", "FH", "GRADE", "GAP", "LATER")])
count <- tabulate(match(key, unique(key)))
rows <- first[!duplicated(key), ]
x <- cbind(1, as.matrix(rows[c("METS", "OLD", "MALE", "FH")]))

from_none <- function(onset, progress, t) {
  none <- exp(-onset * t)
  intermediate <- onset / (progress - onset) * (none - exp(-progress * t))
  cbind(none, intermediate, 1 - none - intermediate)
}

minus2ll <- function(p) {
  onset <- exp(drop(x %*% p[1:5]))
  progress <- exp(drop(x %*% p[6:10]))
  odds <- exp(p[11:14])
  grading <- prop.table(rbind(c(1, odds[1], 0), c(odds[2], 1, odds[3]), c(0, odds[4], 1)), 1)
  given <- rbind(t(grading), 1) # The fourth row is for a visit that did not take place.
  before <- from_none(onset, progress, rows$TIME) * given[rows$GRADE, ]
  stay <- exp(-progress * rows$GAP)
  after <- before[, 1] * from_none(onset, progress, rows$GAP) +
    cbind(0, before[, 2] * stay, before[, 2] * (1 - stay) + before[, 3])
  -2 * sum(count * log(rowSums(after * given[rows$LATER, ])))
}

start <- c(
  log(0.0009), 0.0407, 0.3126, 2.132, 1.442, log(0.0043), 0.2078, 0.2676, 0.1332, 0.8033,
  log(c(14 / 171, 5 / 209, 8 / 209, 24 / 124))
)
fit <- nlminb(start, minus2ll, control = list(iter.max = 1000, eval.max = 2000))
errors <- sqrt(diag(2 * solve(optimHess(fit$par, minus2ll))))
clock <- proc.time() - started
cat(sprintf('{"cpu_seconds": %.3f, "minus2ll": %.4f}\n', clock[[1]] + clock[[2]], fit$objective))
