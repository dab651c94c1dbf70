"""Translation between NM-TRAN and popmodel's language, with a proof of each result."""
