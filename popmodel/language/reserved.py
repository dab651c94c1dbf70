"""The names to which NONMEM gives a meaning."""

from typing import Literal

Supplied = Literal["NEWIND", "ICALL", "IREP", "F", "A_0FLG", "MIXNUM", "MIXEST"]

BUILTINS: dict[str, Supplied] = {"NEWIND": "NEWIND", "ICALL": "ICALL", "IREP": "IREP"}
OF_MIXTURES: dict[str, Supplied] = {"MIXNUM": "MIXNUM", "MIXEST": "MIXEST"}
# Counters that the data alone decide, which arrive as columns.
COUNTERS = ("NIREC", "NDREC", "LIREC", "NEWL2")
# A file holds one problem, and Y keeps its meaning while NPDE is computed.
CONSTANTS = {"IPROB": 1.0, "NPROB": 1.0, "NPDE_MODE": 0.0}
# Variables that only steer NONMEM's machinery, or its NPDE of censored values.
UNUSED = ("MUFIRSTREC", "OBJQUICK", "BAYES_EXTRA_REQUEST", "DV_LOQ", "DV_LAQ")

# What NONMEM would supply, and what it would act on, but popmodel does not.
NOT_SUPPLIED = (
    *("NREP", "S1IT", "S1NIT", "S1NUM", "S2IT", "S2NIT", "S2NUM", "COMACT", "MIXPT", "OBJI"),
    *("DOSTIM", "DOSREC", "TSTATE", "MNOW", "MNEXT", "ISSMOD", "ISSNOW", "ISFINL", "A_UFLG"),
    *("PRED_", "RES_", "WRES_", "PR_Y", "PR_CT", "TEMPLT", "ITER_REPORT", "BAYES_EXTRA", "THSIMP"),
)
NOT_OBEYED = (
    *("YLO", "YUP", "CTLO", "CTUP", "PRED_IGNORE_DATA", "RPTO", "RPTON", "PRDFL", "SKIP_"),
    *("CORRL2", "ETASXI", "A_U"),
)
NOT_OBEYED_IN_PK = ("TSCALE", "XSCALE", "I_SS")
