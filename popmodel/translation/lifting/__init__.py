"""Finds the chains and distributions that NM-TRAN code computes, from its meaning."""
